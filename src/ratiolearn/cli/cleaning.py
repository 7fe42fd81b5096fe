"""From a model and a file to a cleaned file."""

import argparse
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiolearn.cli.applying import Matched, match, open_model
from ratiolearn.cli.arguments import read_options
from ratiolearn.recordings.cleaning import effect
from ratiolearn.recordings.cleaning.choice import components_to_remove, listing
from ratiolearn.recordings.cleaning.removal import (
    MAX_INVERSE_ERROR,
    Removal,
    check_can_clean,
    remove,
)
from ratiolearn.recordings.files import selection, writing
from ratiolearn.recordings.files.cleaned import write_cleaned
from ratiolearn.support.storage import replacing


def clean_file(options: argparse.Namespace) -> None:
    estimator = open_model(options)
    check_can_clean(estimator)
    removed = components_to_remove(estimator, options.exclude, options.keep)
    if options.exclude is None and options.keep is None:
        warnings.warn("Nothing is removed. Name components with --exclude or --keep.", stacklevel=1)
    matched = match(estimator, options)
    recording = matched.recording
    writing.check_writable(writing.kind_of(options.out), matched.clock)

    # Spans that are marked as bad are cleaned like the rest, as they are by MNE.
    table = recording.table[matched.names].astype(np.float64)
    values = selection.for_fitting(recording, table.to_numpy())
    removal = remove(estimator, [values], removed, options.max_inverse_error or MAX_INVERSE_ERROR)
    cleaned = table - selection.without_added_rows(recording, removal.changes[0])
    if removed and (n_gaps := int((~np.isfinite(table.to_numpy())).any(axis=1).sum())):
        warnings.warn(f"{n_gaps} row(s) lack a value, and were left as they were.", stacklevel=1)
    account = [] if options.quiet else list(_account(estimator, matched, values, removed, removal))
    with replacing(options.out) as unfinished:
        write_cleaned(unfinished, recording, cleaned, matched.clock, read_options(options))
    if not options.quiet:
        print(*(textwrap.fill(each, 100) for each in account), f"Wrote {options.out}.", sep="\n")


def _account(
    estimator: Any, matched: Matched, before: NDArray, removed: list[int], removal: Removal
) -> Iterator[str]:
    recording, names, rate = matched.recording, matched.names, matched.clock.sample_rate
    if not removed:
        yield "Removed nothing."
        return
    kept = [k for k in range(estimator.n_components_) if k not in removed]
    is_shorter = 0 < len(kept) < len(removed)
    which = f"all but {listing(kept)}" if is_shorter else listing(removed)
    yield f"Removed {which} from {len(names)} channels."
    if others := [name for name in [*recording.table, *recording.unread] if name not in names]:
        yield f"Not unmixed, and so not changed: {', '.join(others)}."
    if removal.inverse_error >= 0.005:
        yield (
            "The model is nonlinear, and its way back to the channels misses them by "
            f"{removal.inverse_error:.0%} of their standard deviation."
        )

    marks = getattr(estimator, "artefacts_", {})
    hertz = effect.measuring_highpass(marks, rate)
    if highpass := estimator.highpass_:
        hertz, rate = highpass.hertz, rate or highpass.sample_rate
    if hertz:
        yield f"The output is not filtered. These figures are for what lies above {hertz:g} Hz."
    is_gap = ~np.isfinite(matched.as_fitted).all(axis=1, keepdims=True)
    signals = before, before - removal.changes[0], removal.components[0]
    before, after, components = (np.where(is_gap, np.nan, each) for each in signals)
    types = selection.channel_types(recording, names)
    comparison = effect.compare(before, after, components, names, types, rate, hertz)
    yield from effect.describe(comparison, removed, marks)
