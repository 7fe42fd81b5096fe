"""From files to components, a model and a report."""

import argparse
import textwrap
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from ratiolearn import AutoICA, LinearICA
from ratiolearn.cli.advice import clean_commands, marks_of, next_steps
from ratiolearn.cli.arguments import REMEDIES_IN_FLAGS, read_options
from ratiolearn.cli.choosing import choose_data
from ratiolearn.cli.fitted_data import drift, highpassed, with_channel_types
from ratiolearn.recordings.artefacts import suggest
from ratiolearn.recordings.files import selection, writing
from ratiolearn.recordings.files.clock import common_rate, read_clock
from ratiolearn.recordings.files.reading import read_recordings
from ratiolearn.recordings.report.page import Statement, Unmixed, render
from ratiolearn.recordings.separation import Separation, searched, separate
from ratiolearn.support.storage import replacing
from ratiolearn.unmixing.assessment.findings import Finding, worded

AUTO_LAYERS = 3
LEVELS_IN_ORDER = "bad", "good", "note", "warning"


def separate_files(
    options: argparse.Namespace, sources: Sequence[Path], model: Path, report: Path
) -> None:
    def say(text: str) -> None:
        if not options.quiet:
            print(text, flush=True)

    with warnings.catch_warnings(record=True) as caught:
        recordings = read_recordings(options.files, read_options(options))
        data = with_channel_types(choose_data(recordings, options), recordings[0])
        chosen = data.chosen
        clocks = [read_clock(each, chosen.not_clocks, options.sample_rate) for each in recordings]
        if stale := sorted(set(options.out.glob("sources*.*")) - set(sources)):
            warnings.warn(f"{stale[0]} is left from an earlier run, not this one.", stacklevel=1)
    for clock in clocks:
        writing.check_writable(options.format, clock)
    rate = common_rate(clocks)
    say(f"{chosen}\nThe sample rate is {rate:g} Hz." if rate else str(chosen))

    highpass, of_data = None, [Finding("reading", {"text": str(w.message)}) for w in caught]
    if options.highpass:
        data, highpass = highpassed(data, options.highpass, rate)
        say(f"The components will be those of a copy high-passed at {options.highpass:g} Hz.")
    else:
        of_data += drift(data, recordings[0], rate)

    then = {None: ", then a nonlinear one if that could do better", 1: ""}
    say(f"Fitting a linear model{then.get(options.layers, ', then the nonlinear one')}.")
    gaps = options.gaps or any(each.has_gaps for each in recordings)
    separation = _separation(options, data.X, data.y, gaps)
    estimator = separation.chosen
    estimator.set_params(progress=None)
    channels, components, scores = (
        list(map(selection.without_added_rows, recordings, each))
        for each in (
            [table.to_numpy() for table in data.X],
            estimator.transform(data.X),
            estimator.outlier_score(data.X, data.y),
        )
    )
    unmixed = list(map(Unmixed, recordings, clocks, channels, components, scores))
    suggestions = suggest(recordings, chosen.channels, components, rate)
    estimator.artefacts_ = marks_of(suggestions)
    if highpass:
        estimator.highpass_ = highpass
    findings = separation.findings + of_data
    findings.sort(key=lambda finding: LEVELS_IN_ORDER.index(finding.level))
    found = [Statement(each.level, *worded(each, REMEDIES_IN_FLAGS)) for each in findings]
    commands = clean_commands(model, recordings, options)
    say("Drawing the report.")
    page = render(
        separation,
        found,
        unmixed,
        chosen,
        options.command_line,
        suggestions=suggestions,
        clean_commands=commands,
        highpass=options.highpass,
    )

    # No earlier file is replaced until every new one is written.
    with ExitStack() as stack:
        new = {path: stack.enter_context(replacing(path)) for path in (report, model, *sources)}
        _write_sources([new[path] for path in sources], unmixed)
        estimator.save(new[model])
        new[report].write_text(page, encoding="utf-8", errors="replace")
    for finding in found:
        text = f"{finding.headline} {finding.detail}"
        if finding.level in ("bad", "warning"):
            warnings.warn(text.strip(), stacklevel=1)
        else:
            say(textwrap.fill(text, 100))
    say(f"Wrote {', '.join(map(str, [*sources, model]))} and {report}.")
    for line in next_steps(suggestions, commands[0]):
        say(line)


def _separation(options: argparse.Namespace, X: Any, y: Any, gaps: bool) -> Separation:
    """Only a nonlinear fit imports torch, which takes seconds."""
    shared = {"random_state": options.seed, "progress": not options.quiet, "gaps": gaps}
    if options.method == "linear":
        linear = LinearICA(options.components, check_halves=True, **shared)
        return separate(linear, X, y, choose_depth=False)
    if options.method == "auto":
        auto = AutoICA(options.components, max_time=options.max_time, device=options.device)
        return searched(auto.set_params(**shared), X)

    from ratiolearn import AuxiliaryICA, SegmentICA, TemporalICA
    from ratiolearn.training import DivergenceError

    kind = {"temporal": TemporalICA, "segment": SegmentICA, "auxiliary": AuxiliaryICA}
    particular = {"lags": options.lags, "segment_length": options.segment_length}
    particular["check_halves"] = options.method != "temporal"
    estimator = kind[options.method](
        options.components,
        objective=options.objective,
        gamma=options.gamma,
        n_layers=options.layers or AUTO_LAYERS,
        max_steps=options.steps,
        n_init=options.restarts,
        device=options.device,
        **shared,
        **{name: value for name, value in particular.items() if value},
    )
    try:
        return separate(estimator, X, y, choose_depth=options.layers is None)
    except DivergenceError as error:
        raise ValueError(str(error)) from None


def _write_sources(paths: Sequence[Path], unmixed: Sequence[Unmixed]) -> None:
    if len(paths) == len(unmixed):
        for path, each in zip(paths, unmixed, strict=True):
            writing.write_components(path, each.components, each.clock, each.recording)
        return
    tables = [writing.as_table(each.components, each.clock) for each in unmixed]
    files = [str(each.recording.path) for each in unmixed]
    joined = pd.concat(tables, keys=files, names=["file", None]).reset_index("file")
    last = writing.component_names(unmixed[0].components.shape[1])
    writing.write_csv(paths[0], joined[[*joined.columns.drop(last), *last]])
