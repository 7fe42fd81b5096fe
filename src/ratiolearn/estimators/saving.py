"""What a fitted estimator puts in its model file."""

from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from sklearn.base import BaseEstimator
from torch import nn

from ratiolearn.estimators import blueprints
from ratiolearn.estimators.model_file import write_model_file
from ratiolearn.estimators.packing import pack


def save(estimator: BaseEstimator, path: Path) -> None:
    kind = type(estimator).__name__
    if not type(estimator).__module__.startswith("ratiolearn.estimators."):
        raise TypeError(f"Only ratiolearn's own estimators can be saved, not a {kind}. Use pickle.")
    parameters = estimator.get_params(deep=False) | {"device": "auto"}
    own_parts = {name for name, value in parameters.items() if isinstance(value, nn.Module)}
    parameters |= dict.fromkeys(own_parts)
    if not isinstance(parameters["random_state"], Integral):
        parameters["random_state"] = None
    fitted = {
        name: value
        for name, value in vars(estimator).items()
        if (name.endswith("_") and name != "model_") or name == "_sklearn_output_config"
    }
    arrays: dict[str, Any] = {}
    blueprint = blueprints.describe(estimator.model_, own_parts)
    content = {"parameters": parameters, "fitted": fitted, "model": blueprint}
    packed = {name: pack(part, name, arrays) for name, part in content.items()}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    for name, weights in estimator.model_.state_dict().items():
        # A copy, since safetensors refuses the shared memory of tied weights.
        tensors[f"model.{name}"] = weights.clone(memory_format=torch.contiguous_format)
    write_model_file(path, {"estimator": kind} | packed, tensors)
