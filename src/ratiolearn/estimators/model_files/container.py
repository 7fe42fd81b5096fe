"""The file itself: safetensors, with the settings as metadata. Nothing in one is ever executed."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ratiolearn.estimators.model_files.migration import migrated
from ratiolearn.support.storage import replacing

FORMAT = 3


def write_model_file(path: Path, content: dict[str, Any], tensors: dict[str, NDArray]) -> None:
    settings = json.dumps(content)
    metadata = {
        "ratiolearn_format": str(FORMAT),
        "ratiolearn_version": version("ratiolearn"),
        "settings": settings,
        "sha256": _checksum(FORMAT, settings, tensors),
    }
    with replacing(path) as unfinished:
        unfinished.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_model_file(path: Path) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Its settings, in today's format, and its tensors."""
    path.open("rb").close()  # Python's errors for a missing file or a folder name the path
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            # Copied, so that the model outlives the file that they are mapped from.
            tensors = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ValueError(
            f"{path} is cut short, or is not a ratiolearn model file ({error})."
        ) from None
    number = int(metadata["ratiolearn_format"])
    if metadata.get("sha256") != _checksum(number, metadata.get("settings", ""), tensors):
        raise ValueError(f"{path} is damaged: its content does not match its checksum.")
    return migrated(number, json.loads(metadata["settings"]), tensors), tensors


def _check_format(path: Path, metadata: dict[str, str]) -> None:
    found = metadata.get("ratiolearn_format", "")
    if not found.isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a ratiolearn model.")
    if int(found) > FORMAT:
        raise ValueError(
            f"{path} has the newer format {found}, from ratiolearn "
            f"{metadata.get('ratiolearn_version')}. This version reads up to {FORMAT}: upgrade it."
        )


def _checksum(number: int, settings: str, tensors: dict[str, NDArray]) -> str:
    digest = hashlib.sha256(settings.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode())
        digest.update(f"{tensor.dtype.str}{tensor.shape}".encode() if number >= 3 else b"")
        digest.update(tensor.tobytes())
    return digest.hexdigest()
