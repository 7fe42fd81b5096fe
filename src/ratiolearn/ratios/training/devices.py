"""Choosing the device to train on."""

import re
import warnings

import torch


class DeviceError(ValueError):
    """The device that was asked for is missing, or cannot compute."""


def resolve_device(device: str | torch.device) -> torch.device:
    """ "auto" is the GPU if there is one that works. A named device that does not is an error."""
    if device == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if fault := _fault_of(gpu := torch.device("cuda")):
            warnings.warn(f"The GPU cannot be used, so the CPU is: {fault}", stacklevel=2)
        return torch.device("cpu") if fault else gpu
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f'device must be "auto", "cpu", "cuda" or "cuda:N", not {device!r}.')
    device = torch.device(device)
    if device.type == "cpu":
        return device
    if (device.index or 0) >= torch.cuda.device_count():
        raise DeviceError(
            f'device="{device}" was asked for, but torch {torch.__version__} finds '
            f'{torch.cuda.device_count()} CUDA devices. Use device="cpu" or "auto".'
        )
    if fault := _fault_of(device):
        raise DeviceError(
            f'device="{device}" cannot compute with torch {torch.__version__}: {fault} Install a '
            'build of torch that suits the GPU and its driver, or use device="cpu".'
        )
    return device


def _fault_of(device: torch.device) -> str | None:
    """torch lists a GPU even if it has no kernels for it, or if an earlier fault has spoiled it."""
    try:
        ones = torch.ones(2, 2, device=device)
        # torch loads its linear algebra on first use, which fails if two threads do it at once.
        torch.linalg.slogdet(ones @ ones).sign.item()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None
