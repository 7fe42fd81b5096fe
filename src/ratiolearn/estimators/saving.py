"""Model files: safetensors, with the settings as metadata. Nothing in one is ever executed."""

import hashlib
import json
import os
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ratiolearn.estimators import blueprints
from ratiolearn.estimators.auxiliary import AuxiliaryICA
from ratiolearn.estimators.base import ContrastiveEstimator
from ratiolearn.estimators.packing import pack, unpack
from ratiolearn.estimators.segment import SegmentICA
from ratiolearn.estimators.subspace import ContrastiveSubspace
from ratiolearn.estimators.temporal import TemporalICA
from ratiolearn.storage import replacing

FORMAT = 1
ESTIMATORS: dict[str, Any] = {
    each.__name__: each for each in (TemporalICA, SegmentICA, AuxiliaryICA, ContrastiveSubspace)
}
IMAGE_SHAPES = {"encoder": "image_shape_", "context_encoder": "context_image_shape_"}


def save(estimator: ContrastiveEstimator, path: Path) -> None:
    kind = type(estimator).__name__
    if ESTIMATORS.get(kind) is not type(estimator):
        raise TypeError(f"Only {', '.join(ESTIMATORS)} can be saved, not a {kind}. Use pickle.")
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
    settings = json.dumps(
        {"estimator": kind} | {name: pack(part, name, arrays) for name, part in content.items()}
    )
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    for name, weights in estimator.model_.state_dict().items():
        # A copy, since safetensors refuses the shared memory of tied weights.
        tensors[f"model.{name}"] = weights.clone(memory_format=torch.contiguous_format)
    metadata = {
        "ratiolearn_format": str(FORMAT),
        "ratiolearn_version": version("ratiolearn"),
        "settings": settings,
        "sha256": _checksum(settings, tensors),
    }
    with replacing(path) as unfinished:
        unfinished.write_bytes(safetensors.torch.save(tensors, metadata))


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
    settings, tensors = _read(Path(path))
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


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    path.open("rb").close()  # Python's errors for a missing file or a folder name the path
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            # Copied, so that the model outlives the file that they are mapped from.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(
            f"{path} is cut short, or is not a ratiolearn model file ({error})."
        ) from None
    if metadata.get("sha256") != _checksum(metadata.get("settings", ""), tensors):
        raise ValueError(f"{path} is damaged: its content does not match its checksum.")
    return json.loads(metadata["settings"]), tensors


def _check_format(path: Path, metadata: dict[str, str]) -> None:
    found = metadata.get("ratiolearn_format", "")
    if not found.isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a ratiolearn model.")
    if int(found) > FORMAT:
        raise ValueError(
            f"{path} has the newer format {found}, from ratiolearn "
            f"{metadata.get('ratiolearn_version')}. This version reads up to {FORMAT}: upgrade it."
        )


def _checksum(settings: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(settings.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode())
        digest.update(
            tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
        )
    return digest.hexdigest()
