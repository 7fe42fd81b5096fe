"""An estimator from its model file."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from ratiolearn.estimators import blueprints
from ratiolearn.estimators.auxiliary import AuxiliaryICA
from ratiolearn.estimators.model_file import read_model_file
from ratiolearn.estimators.packing import unpack
from ratiolearn.estimators.segment import SegmentICA
from ratiolearn.estimators.subspace import ContrastiveSubspace
from ratiolearn.estimators.temporal import TemporalICA

ESTIMATORS: dict[str, Any] = {
    each.__name__: each for each in (TemporalICA, SegmentICA, AuxiliaryICA, ContrastiveSubspace)
}
IMAGE_SHAPES = {"encoder": "image_shape_", "context_encoder": "context_image_shape_"}


def load(
    path: str | os.PathLike[str],
    *,
    encoder: nn.Module | None = None,
    context_encoder: nn.Module | None = None,
) -> Any:
    """The fitted estimator that its ``save`` wrote to ``path``, on the CPU.

    If it was fitted with your own modules, pass modules of the same architecture. Copies of them
    receive the saved weights.
    """
    settings, tensors = read_model_file(Path(path))
    arrays = {name: t.numpy() for name, t in tensors.items() if not name.startswith("model.")}
    parameters, fitted, blueprint = (
        unpack(settings[name], arrays) for name in ("parameters", "fitted", "model")
    )
    given = {"encoder": encoder, "context_encoder": context_encoder}
    own = {name: module for name, module in given.items() if module is not None}
    for name in given:
        is_needed = blueprint.get(name, {}).get("kind") == "own"
        if is_needed and name not in own:
            raise ValueError(
                f"{path} was fitted with your own {name}, whose code a model file does not hold. "
                f"Open it in Python with load(path, {name}=module)."
            )
        if name in own and not is_needed:
            raise ValueError(f"{path} was not fitted with your own {name}, so do not pass one.")
    image_shapes = {name: fitted.get(attribute) for name, attribute in IMAGE_SHAPES.items()}
    model = blueprints.build(blueprint, own, image_shapes)
    weights = {name[6:]: t for name, t in tensors.items() if name.startswith("model.")}
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The module does not match the weights in {path}. {error}") from None
    estimator = ESTIMATORS[settings["estimator"]](**parameters | own)
    vars(estimator).update(fitted, model_=model.eval())
    return estimator
