"""The linear probes that grade features, as in J section 5.2."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from torch.nn.functional import nll_loss

MAX_ITERATIONS = 60
# Added to each variance, relative to their mean, so that a dead feature is not blown up.
VARIANCE_FLOOR = 1e-5
# A high floor is a ridge penalty on the features as they come.
FLOORS_TO_TRY = (VARIANCE_FLOOR, 1e-2, 1.0, 1e2, 1e3, 1e4)


def papers_probe_accuracy(
    train: NDArray, labels: NDArray, test: NDArray, test_labels: NDArray
) -> float:
    """J took its code from Tschannen et al. (2019), whose probe has these settings.

    It stops long before it has converged, so it favours features that are well conditioned.
    """
    classifier = LogisticRegression(C=10.0, solver="saga", tol=0.1, random_state=0)
    return make_pipeline(MinMaxScaler(), classifier).fit(train, labels).score(test, test_labels)


def probe_accuracy(
    train: NDArray,
    labels: NDArray,
    test: NDArray,
    test_labels: NDArray,
    floor: float = VARIANCE_FLOOR,
) -> float:
    """Test accuracy of multinomial logistic regression with a unit Gaussian prior on its weights.

    The features are whitened first, so the result does not depend on how they are scaled or mixed.
    """
    x, y = torch.tensor(train, dtype=torch.float32), torch.tensor(labels.astype(np.int64))
    mean = x.mean(0)
    variances, axes = torch.linalg.eigh(torch.atleast_2d(x.sub_(mean).T.cov()).double())
    sphering = (axes / (variances + floor * variances.mean()).sqrt()).float()
    x = sphering.T @ x.T  # a column an image: the softmax is much faster that way
    weights = torch.zeros(int(y.max()) + 1, len(x), requires_grad=True)
    biases = torch.zeros(len(weights), 1, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weights, biases], max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = nll_loss((weights @ x + biases).log_softmax(0).T, y)
        value = value + weights.square().sum() / (2 * len(y))
        value.backward()
        return value.detach()

    optimiser.step(loss)
    logits = weights @ sphering.T @ (torch.tensor(test, dtype=torch.float32) - mean).T + biases
    return float(np.mean(logits.argmax(0).numpy() == test_labels))


def tuned_probe_accuracy(
    train: NDArray, labels: NDArray, test: NDArray, test_labels: NDArray
) -> float:
    """With the floor that does best on the last sixth of ``train``.

    Pixels are many and most of their directions are noise, which plain whitening would overfit.
    """
    cut = len(train) * 5 // 6
    validation = train[:cut], labels[:cut], train[cut:], labels[cut:]
    floor = max(FLOORS_TO_TRY, key=lambda floor: probe_accuracy(*validation, floor))
    return probe_accuracy(train, labels, test, test_labels, floor)
