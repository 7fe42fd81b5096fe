"""What MNE's own detectors make of the components of a file that MNE read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiolearn.recordings.artefacts.scene import Scene
from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.maps.mne_export import as_mne_ica

HEAD_RADIUS = 0.095
# Below this rate the detectors' bands do not fit, and in less time their filters do not.
LOWEST_RATE, SHORTEST = 100.0, 15.0


def marked_by_mne(scene: Scene) -> dict[str, set[int]]:
    """For "eog", "ecg" and "muscle", the components that ``ICA.find_bads_*`` marks."""
    import mne

    marked: dict[str, set[int]] = {"eog": set(), "ecg": set(), "muscle": set()}
    n_samples, n_components = scene.components.shape
    if (
        scene.rate < LOWEST_RATE
        or n_samples < SHORTEST * scene.rate
        or not scene.driftless.std(axis=0).all()
    ):
        return marked
    with mne.utils.use_log_level("error"):
        if kinds := list(scene.reference_kinds.values()):
            # These two need no maps, so the components can stand for the channels of any fit.
            signals = np.c_[scene.driftless, scene.band(scene.references, 1.0)]
            raw = _raw(mne, scene, signals, ["eeg"] * n_components + kinds)
            ica = _ica(raw, np.eye(n_components))
            if "eog" in kinds:
                marked["eog"] = set(ica.find_bads_eog(raw)[0])
            if "ecg" in kinds:
                marked["ecg"] = set(
                    ica.find_bads_ecg(raw, str(n_components + kinds.index("ecg")))[0]
                )
        is_placed = all(name in scene.positions for name in scene.names)
        places = set(scene.positions.values())
        if is_placed and len(places) > 3 and np.linalg.matrix_rank(scene.maps) == n_components:
            raw = _raw(mne, scene, scene.driftless @ scene.maps, ["eeg"] * len(scene.names))
            points = {str(j): _on_head(*scene.positions[n]) for j, n in enumerate(scene.names)}
            raw.set_montage(mne.channels.make_dig_montage(points, coord_frame="head"))
            ica = _ica(raw, scene.maps.T)
            marked["muscle"] = set(ica.find_bads_muscle(raw, sphere=HEAD_RADIUS)[0])
    return {kind: set(map(int, components)) for kind, components in marked.items()}


def _raw(mne: Any, scene: Scene, signals: NDArray, types: list[str]) -> Any:
    """Its channels are named by their index."""
    return mne.io.RawArray(signals.T, mne.create_info(len(types), scene.rate, types))


def _ica(raw: Any, mixing: NDArray) -> Any:
    unmixing = LinearUnmixing(np.zeros(len(mixing)), np.linalg.pinv(mixing), mixing, None)
    return as_mne_ica(unmixing, raw.info, raw.ch_names[: len(mixing)])


def _on_head(x: float, y: float) -> NDArray:
    polar, azimuth = np.hypot(x, y) * np.pi / 2, np.arctan2(y, x)
    across = np.sin(polar) * np.array([np.cos(azimuth), np.sin(azimuth)])
    return HEAD_RADIUS * np.r_[across, np.cos(polar)]
