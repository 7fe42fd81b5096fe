"""What an estimator puts in its model file, and how it is made again from one."""

from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from ratiolearn.estimators.model_files.container import read_model_file, write_model_file
from ratiolearn.estimators.model_files.packing import pack, unpack

WEIGHTS = "model."
STORED_APART = "model_", "best_"
IMAGE_SHAPES = {"encoder": "image_shape_", "context_encoder": "context_image_shape_"}


def save_estimator(estimator: BaseEstimator, path: Path) -> None:
    arrays: dict[str, Any] = {}
    write_model_file(path, _settings(estimator, "", arrays), arrays)


def _settings(estimator: BaseEstimator, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Its arrays are added to ``arrays``, under names that start with ``prefix``."""
    kind = type(estimator).__name__
    if not type(estimator).__module__.startswith("ratiolearn.estimators."):
        raise TypeError(f"Only ratiolearn's own estimators can be saved, not a {kind}. Use pickle.")
    parameters = estimator.get_params(deep=False)
    if "device" in parameters:
        parameters["device"] = "auto"
    if not isinstance(parameters["random_state"], Integral):
        parameters["random_state"] = None
    fitted = {
        name: value
        for name, value in vars(estimator).items()
        if (name.endswith("_") and name not in STORED_APART) or name == "_sklearn_output_config"
    }
    blueprint = {}
    if hasattr(estimator, "model_"):
        from ratiolearn.estimators.model_files import networks

        own_parts = {name for name in IMAGE_SHAPES if callable(parameters.get(name))}
        parameters |= dict.fromkeys(own_parts)
        blueprint = networks.describe(estimator.model_, own_parts)
        arrays |= {WEIGHTS + name: w for name, w in networks.weights_of(estimator.model_).items()}
    content = {"parameters": parameters, "fitted": fitted, "model": blueprint}
    packed = {name: pack(part, prefix + name, arrays) for name, part in content.items()}
    if hasattr(estimator, "best_"):
        packed["best"] = _settings(estimator.best_, f"{prefix}best.", arrays)
    return {"estimator": kind} | packed


def load_estimator(path: Path, class_called: Callable[[str], Any], own: dict[str, Any]) -> Any:
    """``own`` has the user's modules, under the names of the parameters that they stand for."""
    return _estimator(path, *read_model_file(path), class_called, own)


def _estimator(
    path: Path,
    settings: dict[str, Any],
    arrays: dict[str, Any],
    class_called: Callable[[str], Any],
    own: dict[str, Any],
) -> Any:
    parameters, fitted, blueprint = (
        unpack(settings[name], arrays) for name in ("parameters", "fitted", "model")
    )
    if "best" in settings:
        fitted["best_"] = _estimator(path, settings["best"], arrays, class_called, {})
    _check_own_parts(path, blueprint, own)
    if blueprint:
        from ratiolearn.estimators.model_files import networks

        shapes = {name: fitted.get(attribute) for name, attribute in IMAGE_SHAPES.items()}
        fitted["model_"] = networks.build(blueprint, own, shapes).eval()
        weights = {n.removeprefix(WEIGHTS): w for n, w in arrays.items() if n.startswith(WEIGHTS)}
        try:
            networks.set_weights(fitted["model_"], weights)
        except RuntimeError as error:
            raise ValueError(f"The module does not match the weights in {path}. {error}") from None
    estimator = class_called(settings["estimator"])(**parameters | own)
    vars(estimator).update(fitted)
    return estimator


def _check_own_parts(path: Path, blueprint: dict[str, Any], own: dict[str, Any]) -> None:
    for name in IMAGE_SHAPES:
        is_needed = blueprint.get(name, {}).get("kind") == "own"
        if is_needed and name not in own:
            raise ValueError(
                f"{path} was fitted with your own {name}, whose code a model file does not hold. "
                f"Open it in Python with load(path, {name}=module)."
            )
        if name in own and not is_needed:
            raise ValueError(f"{path} was not fitted with your own {name}, so do not pass one.")
