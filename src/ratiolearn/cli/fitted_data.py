"""Readying the chosen data for a fit: the types of its channels, and its drift."""

import pandas as pd

from ratiolearn.cli.choosing import FittedData
from ratiolearn.recordings.files import selection
from ratiolearn.recordings.files.recording import Recording
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.preparation.drift import USUAL_HERTZ, Highpass, drift_share
from ratiolearn.unmixing.preparation.samples import CHANNEL_TYPES

# The shares of drift that are worth a warning. In a table, slow signals may well be the point.
DRIFT_IN_BIOSIGNALS, DRIFT_IN_TABLES = 1 / 3, 2 / 3


def with_channel_types(data: FittedData, first: Recording) -> FittedData:
    data.X[0].attrs[CHANNEL_TYPES] = selection.channel_types(first, data.chosen.channels)
    return data


def highpassed(
    data: FittedData, hertz: float, sample_rate: float | None
) -> tuple[FittedData, Highpass]:
    if not sample_rate:
        raise ValueError("--highpass needs a sample rate. Give it with --sample-rate.")
    highpass = Highpass.of([table.to_numpy() for table in data.X], hertz, sample_rate)
    X = [pd.DataFrame(highpass(table.to_numpy()), columns=table.columns) for table in data.X]
    X[0].attrs = data.X[0].attrs
    return FittedData(data.chosen, X, data.y), highpass


def drift(data: FittedData, first: Recording, sample_rate: float | None) -> list[Finding]:
    share = max(drift_share(table.to_numpy(), sample_rate or 0) for table in data.X)
    is_much = share > (DRIFT_IN_TABLES if first.source is None else DRIFT_IN_BIOSIGNALS)
    return [Finding("drift", {"share": share, "hertz": USUAL_HERTZ})] if is_much else []
