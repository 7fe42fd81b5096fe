"""A linear unmixing as MNE's ICA object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.preparation.mne_objects import positions_of


def as_mne_ica(unmixing: LinearUnmixing, info: Any, names: Sequence[str] | None) -> Any:
    """``names`` are the fitted channels. Without them, ``info`` must hold just those, in order."""
    import mne

    n_components, n_channels = unmixing.matrix.shape
    if names is None and len(info["ch_names"]) != n_channels:
        raise ValueError(
            f"The model was fitted to {n_channels} channels without names, and info has "
            f"{len(info['ch_names'])}. Pass an info of just those channels, in the same order."
        )
    places = positions_of(info["ch_names"] if names is None else names, info["ch_names"], "info")
    # MNE's apply takes the channels in the recording's order, whatever the order of the ICA's.
    order = np.argsort(places)
    mean, mixing = unmixing.mean[order], unmixing.mixing[order]
    info = mne.pick_info(info, sorted(places), verbose="error")
    # It would project the data again, which changes it if a projector had more channels.
    info["projs"].clear()

    if unmixing.projection_units is not None:
        units = unmixing.projection_units[order]
    else:
        # One unit for each type of channel, as MNE has, leaves the scalp maps undistorted.
        kinds, powers = np.array(info.get_channel_types()), np.square(mixing).sum(axis=1)
        units = np.sqrt([powers[kinds == kind].mean() or 1.0 for kind in kinds])
    # MNE needs orthonormal axes for all channels, with the components in the leading ones.
    axes, sizes, rotation = np.linalg.svd(mixing / units[:, None])

    ica = mne.preprocessing.ICA(n_components if n_components > 1 else None, verbose="error")
    ica.method, ica.fit_params, ica.current_fit, ica.reject_ = "ratiolearn", {}, "raw", None
    ica.info, ica.ch_names, ica.n_components_ = info, list(info["ch_names"]), n_components
    ica.pre_whitener_, ica.pca_mean_ = units[:, None].copy(), mean / units
    ica.pca_components_ = axes.T
    ica.pca_explained_variance_ = np.pad(sizes**2, (0, n_channels - n_components))
    ica.mixing_matrix_ = sizes[:, None] * rotation
    ica.unmixing_matrix_ = rotation.T / sizes
    ica._update_ica_names()  # MNE has no public way to make a fitted ICA, and its readers do this
    return ica
