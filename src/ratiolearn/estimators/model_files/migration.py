"""The one place that knows earlier formats. It rewrites their packed settings as today's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def migrated(number: int, settings: dict[str, Any], tensors: dict[str, NDArray]) -> dict[str, Any]:
    """``settings`` are changed in place, and ``tensors`` may gain some."""
    if "best" in settings:
        migrated(number, settings["best"], tensors)
    kind = settings["estimator"]
    parameters, fitted = (settings[part]["dict"] for part in ("parameters", "fitted"))
    if number < 2:
        not_assessed = {"kind": "not_assessed", "facts": {"dict": {}}}
        fitted["findings_"] = [{"finding": {"dict": not_assessed}}]
        if kind != "ContrastiveSubspace":
            tensors["fitted.reliable_"] = np.zeros(fitted["n_components_"], bool)
            fitted["reliable_"] = {"array": "fitted.reliable_"}
    if number < 3:
        # A model of format 1 lacks these, also after it was saved again in format 2.
        if kind == "SegmentICA":
            fitted.setdefault("cut_checksum_", None)
        if kind in ("AuxiliaryICA", "ContrastiveSubspace"):
            fitted.setdefault("context_categories_", {"tuple": []})
        if "objective" in parameters:
            fitted.update(objective_=parameters["objective"], gamma_=parameters["gamma"])
        if kind == "LinearICA":  # it counted only the samples that follow another
            fitted["n_samples_"] = fitted["n_pairs_"] + 1
        for part in settings["model"]["dict"].values():
            if part["dict"]["kind"] == "image":
                sizes = part["dict"]["arguments"]["dict"]
                sizes["n_hidden"] = 64 if sizes["pooled"] else 32
        fitted["signature_"] = []
        if "artefacts_" in fitted:
            fitted["artefacts_"]["dict"]["bad-electrode"] = []
        _adopt_filter(settings, fitted.get("highpass_"))
        for step in parameters.get("plan", {}).get("tuple", ()):
            step.get("contrast_step", {}).get("dict", {}).pop("widening", None)
    return settings


def _adopt_filter(settings: dict[str, Any], highpass: Any) -> None:
    """The command used to attach its filter to the outermost estimator, without a parameter."""
    settings["fitted"]["dict"]["highpass_"] = highpass
    if highpass:
        known = highpass["highpass"]["dict"]
        settings["parameters"]["dict"].update(
            highpass=known["hertz"], sample_rate=known["sample_rate"]
        )
    if "best" in settings:
        _adopt_filter(settings["best"], highpass)
