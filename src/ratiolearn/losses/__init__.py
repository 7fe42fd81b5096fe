"""The objectives of the package, for use in your own PyTorch training loop.

Each takes a critic's logits and returns a scalar to minimise. The arithmetic is that of
`ratiolearn.ratios.objectives`, with which the estimators train. This package adds checks of
the input, support for half precision, and modules.
"""

from ratiolearn.losses.functions import (
    donsker_varadhan,
    gamma_cross_entropy,
    infonce,
    logistic,
    multiclass_gamma_cross_entropy,
    nwj,
    split_similarities,
)
from ratiolearn.losses.modules import (
    DonskerVaradhanLoss,
    GammaCrossEntropyLoss,
    InfoNCELoss,
    LogisticLoss,
    MulticlassGammaCrossEntropyLoss,
    NWJLoss,
    SimilarityLoss,
)

__all__ = [
    "DonskerVaradhanLoss",
    "GammaCrossEntropyLoss",
    "InfoNCELoss",
    "LogisticLoss",
    "MulticlassGammaCrossEntropyLoss",
    "NWJLoss",
    "SimilarityLoss",
    "donsker_varadhan",
    "gamma_cross_entropy",
    "infonce",
    "logistic",
    "multiclass_gamma_cross_entropy",
    "nwj",
    "split_similarities",
]
