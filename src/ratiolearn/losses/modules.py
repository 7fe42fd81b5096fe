"""The objectives as modules."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ratiolearn.losses import functions
from ratiolearn.losses.inputs import checked_square
from ratiolearn.ratios.objectives import check_gamma


class LogisticLoss(nn.Module):
    """`logistic` as a module, which is called with ``(positive, negative)``.

    References
    ----------
    Sasaki and Takenouchi (2022), equation 5.

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> losses.LogisticLoss()(torch.zeros(4), torch.zeros(4, 3))
    tensor(1.3863)
    """

    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functions.logistic(positive, negative)


class _GammaLoss(nn.Module):
    def __init__(self, gamma: float = 1.0) -> None:
        super().__init__()
        check_gamma(gamma)
        self.gamma = gamma

    def extra_repr(self) -> str:
        return f"gamma={self.gamma}"


class GammaCrossEntropyLoss(_GammaLoss):
    """`gamma_cross_entropy` as a module, which is called with ``(positive, negative)``.

    Parameters
    ----------
    gamma : float
        The larger it is, the more robust the loss. You may set the attribute between steps.

    References
    ----------
    Sasaki and Takenouchi (2022), equation 22.

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> objective = losses.GammaCrossEntropyLoss(gamma=1.0)
    >>> objective(torch.zeros(4), torch.zeros(4, 3))
    tensor(0.6931)
    """

    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functions.gamma_cross_entropy(positive, negative, self.gamma)


class MulticlassGammaCrossEntropyLoss(_GammaLoss):
    """`multiclass_gamma_cross_entropy` as a module, which is called with ``(logits, labels)``.

    Parameters
    ----------
    gamma : float
        The larger it is, the more robust the loss. You may set the attribute between steps.

    References
    ----------
    Sasaki, Takenouchi, Monti and Hyvärinen (2020), equation 54 of the supplement.

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> objective = losses.MulticlassGammaCrossEntropyLoss(gamma=1.0)
    >>> objective(torch.zeros(2, 4), torch.tensor([0, 3]))
    tensor(0.6931)
    """

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.multiclass_gamma_cross_entropy(logits, labels, self.gamma)


class DonskerVaradhanLoss(nn.Module):
    """`donsker_varadhan` as a module, which is called with ``(positive, negative)``.

    References
    ----------
    Ruderman et al. (2012); Belghazi et al. (2018).

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> losses.DonskerVaradhanLoss()(torch.tensor([6.0, 8.0]), torch.tensor([5.0, 5.0]))
    tensor(-2.)
    """

    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functions.donsker_varadhan(positive, negative)


class NWJLoss(nn.Module):
    """`nwj` as a module, which is called with ``(positive, negative)``.

    References
    ----------
    Nguyen, Wainwright and Jordan (2008).

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> losses.NWJLoss()(torch.tensor([2.0, 4.0]), torch.tensor([1.0, 1.0]))
    tensor(-2.)
    """

    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functions.nwj(positive, negative)


class InfoNCELoss(nn.Module):
    """`infonce` as a module, which is called with ``(positive, negative)``.

    References
    ----------
    van den Oord, Li and Vinyals (2018).

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> losses.InfoNCELoss()(torch.full((2,), 50.0), torch.zeros(2, 3))
    tensor(-1.3863)
    """

    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functions.infonce(positive, negative)


class SimilarityLoss(nn.Module):
    """An objective that is called with a batch's (n, n) similarity matrix alone.

    The true pairs lie on the diagonal, as for `split_similarities`. The entries are used as logits,
    so apply any temperature or offset first.

    Parameters
    ----------
    objective : module or function
        Any loss of ``(positive, negative)``, or a `MulticlassGammaCrossEntropyLoss`. The latter
        takes each row for a multiple-choice question whose answer is on the diagonal.
    symmetric : bool
        Average the loss of the matrix and that of its transpose. This changes only the objectives
        that work row by row, which are InfoNCE and the multiclass γ-cross entropy.

    References
    ----------
    Poole et al. (2019) use the other members of a batch as rivals in this way.

    Examples
    --------
    >>> import torch
    >>> from ratiolearn import losses
    >>> similarities = 50 * torch.eye(4)
    >>> losses.SimilarityLoss(losses.InfoNCELoss(), symmetric=True)(similarities)
    tensor(-1.3863)
    >>> losses.SimilarityLoss(losses.GammaCrossEntropyLoss(1.0))(similarities)
    tensor(0.3167)
    """

    def __init__(
        self, objective: Callable[[Tensor, Tensor], Tensor], *, symmetric: bool = False
    ) -> None:
        super().__init__()
        if isinstance(objective, type) or not callable(objective):
            raise TypeError(
                "objective must be a loss function or an instance of a loss module, such as "
                f"InfoNCELoss(), not {objective!r}."
            )
        if getattr(objective, "func", objective) is functions.multiclass_gamma_cross_entropy:
            raise TypeError("Give the multiclass objective as MulticlassGammaCrossEntropyLoss().")
        self.objective = objective
        self.symmetric = symmetric

    def forward(self, similarities: Tensor) -> Tensor:
        similarities = checked_square(similarities)
        loss = self._by_rows(similarities)
        return (loss + self._by_rows(similarities.T)) / 2 if self.symmetric else loss

    def extra_repr(self) -> str:
        return f"symmetric={self.symmetric}"

    def _by_rows(self, similarities: Tensor) -> Tensor:
        if isinstance(self.objective, MulticlassGammaCrossEntropyLoss):
            answers = torch.arange(len(similarities), device=similarities.device)
            return self.objective(similarities, answers)
        return self.objective(*functions.split_similarities(similarities))
