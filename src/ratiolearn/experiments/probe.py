"""The linear probe by which J section 5.2 grades features."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

MAX_ITERATIONS = 60
# Added to each variance, relative to their mean, so that a dead feature is not blown up.
VARIANCE_FLOOR = 1e-5


def probe_accuracy(train: NDArray, labels: NDArray, test: NDArray, test_labels: NDArray) -> float:
    """Test accuracy of multinomial logistic regression with a unit Gaussian prior on its weights.

    The features are whitened first, so the result does not depend on how they are scaled or mixed.
    """
    x, y = torch.tensor(train, dtype=torch.float32), torch.tensor(labels.astype(np.int64))
    mean = x.mean(0)
    variances, axes = torch.linalg.eigh(torch.atleast_2d(x.sub_(mean).T.cov()).double())
    sphering = (axes / (variances + VARIANCE_FLOOR * variances.mean()).sqrt()).float()
    x = x @ sphering
    weights = torch.zeros(x.shape[1], int(y.max()) + 1, requires_grad=True)
    biases = torch.zeros(weights.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weights, biases], max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = cross_entropy(x @ weights + biases, y) + weights.square().sum() / (2 * len(x))
        value.backward()
        return value.detach()

    optimiser.step(loss)
    logits = (torch.tensor(test, dtype=torch.float32) - mean) @ sphering @ weights + biases
    return float(np.mean(logits.argmax(1).numpy() == test_labels))
