"""A torch model's architecture as plain data, and an untrained model made from such data.

A blueprint gives every size. It relies on no default, which a later version might change.
"""

import copy
from typing import Any

import numpy as np
from torch import nn

from ratiolearn.contrastive.critics import ElementwiseCritic, LearnedCritic, StudentCritic
from ratiolearn.contrastive.encoders import MaxoutEncoder
from ratiolearn.contrastive.image_encoder import ImageEncoder
from ratiolearn.contrastive.models import Model, RatioModel, SegmentModel
from ratiolearn.contrastive.segment_critic import SegmentCritic
from ratiolearn.contrastive.view_critics import BilinearCritic, NetworkCritic

Blueprint = dict[str, Any]

PARTS: dict[str, Any] = {
    "maxout": MaxoutEncoder,
    "image": ImageEncoder,
    "elementwise": ElementwiseCritic,
    "student": StudentCritic,
    "learned": LearnedCritic,
    "segment": SegmentCritic,
    "bilinear": BilinearCritic,
    "network": NetworkCritic,
}
DRAW_THEIR_WEIGHTS = {"maxout", "image", "learned", "bilinear", "network"}


def describe(model: Model, own_parts: set[str]) -> Blueprint:
    """``own_parts`` names the encoders that are a user's modules, of which nothing can be said."""
    kinds = {part: kind for kind, part in PARTS.items()}
    return {
        name: {"kind": "own"}
        if name in own_parts
        else {"kind": kinds[type(part)], "arguments": _arguments(part)}
        for name, part in model.named_children()
    }


def build(blueprint: Blueprint, own: dict[str, nn.Module], image_shapes: dict[str, Any]) -> Model:
    """``own`` has the user's modules, and ``image_shapes`` the images that each takes, if any."""
    parts: dict[str, Any] = {}
    for name, part in blueprint.items():
        if part["kind"] == "own":
            parts[name] = copy.deepcopy(own[name]).float().cpu()
            if image_shapes[name]:
                parts[name] = nn.Sequential(nn.Unflatten(1, image_shapes[name]), parts[name])
        else:
            rng = {"rng": np.random.default_rng(0)} if part["kind"] in DRAW_THEIR_WEIGHTS else {}
            parts[name] = PARTS[part["kind"]](**part["arguments"], **rng)
    return (SegmentModel if isinstance(parts["critic"], SegmentCritic) else RatioModel)(**parts)


def _arguments(part: nn.Module) -> dict[str, Any]:
    if isinstance(part, MaxoutEncoder):
        first, last = part.layers[0], part.layers[-1]
        return {
            "n_inputs": first.shape[1] - 1,
            "n_outputs": len(last),
            "n_layers": len(part.layers),
            "width": last.shape[1] - 1,
        }
    if isinstance(part, ImageEncoder):
        sizes = {"image_shape": part.image_shape, "n_outputs": len(part.output)}
        return sizes | {"pooled": part.pooled}
    if isinstance(part, SegmentCritic):
        n_components, n_segments = part.weights.shape
        return {"n_components": n_components, "n_segments": n_segments, "rates": part.rates}
    if isinstance(part, BilinearCritic):
        sizes = dict(zip(("n_features", "n_contexts"), part.coupling.shape, strict=True))
        if isinstance(part, NetworkCritic):
            return sizes | {"n_units": len(part.weights)}
        return sizes | {"n_side_units": 0 if part.a.is_linear else len(part.a.weights)}
    assert isinstance(part, ElementwiseCritic | StudentCritic | LearnedCritic)
    n_lines, n_coefficients, n_components = part.context_lines.shape
    sizes = {"n_components": n_components, "n_contexts": n_coefficients - 1}
    if isinstance(part, ElementwiseCritic):
        return sizes | {"smooth": part.smooth, "printed_sign": part.sign < 0}
    return sizes | ({"n_units": n_lines} if isinstance(part, LearnedCritic) else {})
