"""Whitened samples as the float32 tensor that a network reads."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ratiolearn.unmixing.preparation.samples import chunks
from ratiolearn.unmixing.preparation.whitening import Whitening


def whitened_table(values: NDArray, whitening: Whitening) -> Tensor:
    table = np.empty((len(values), whitening(values[:1]).shape[1]), np.float32)
    for rows in chunks(len(values)):
        table[rows] = whitening(values[rows])
    return torch.from_numpy(table)
