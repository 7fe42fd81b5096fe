"""Nonlinear ICA of time series, by telling consecutive samples from shuffled ones."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata
from torch import Tensor, nn

from ratiolearn.contrastive.critics import CriticName, component_critic
from ratiolearn.contrastive.models import RatioModel
from ratiolearn.contrastive.objectives import ObjectiveName
from ratiolearn.contrastive.pairs import Pairs, lagged_pairs
from ratiolearn.estimators.base import ContrastiveEstimator
from ratiolearn.estimators.defaults import published_temporal_recipes
from ratiolearn.estimators.diagnostics import pair_logits, warn_if_collapsed, warn_if_too_easy
from ratiolearn.estimators.inputs import Samples, check_count
from ratiolearn.estimators.whitening import Array, subsample_rows
from ratiolearn.metrics import correlations
from ratiolearn.training.engines import EngineName
from ratiolearn.training.recipe import Recipe

BURST_LAG, BURST_CORRELATION = 12, 0.05


class TemporalICA(ContrastiveEstimator):
    """Recover sources that each depend on their own past from a nonlinear mixture of them.

    The logistic objective gives permutation contrastive learning (PCL; Hyvärinen and Morioka
    2017), "gamma" its robust form RPCL, and "dv" DV-PCL (Sasaki and Takenouchi 2022).

    Parameters
    ----------
    n_components : int, optional
        By default the rank of the data. With fewer, the most predictable sources are found.
    objective : {"gamma", "logistic", "dv", "nwj", "infonce"}
        What training minimises. "gamma" resists outliers. On short clean data, try "dv".
    gamma : float
        Raise it to 2 or 3 when over a fifth of the samples are bad. Training is then slower to
        converge. Only the "gamma" objective reads it.
    n_layers : int
        Depth of the maxout encoder. 1 is linear ICA.
    lags : int or sequence of int
        A sample is paired with the samples this far before it. An integer k means 1 to k.
    critic : {"auto", "student", "loudness", "absolute", "logcosh", "learned"}
        "auto" is "loudness" if the data comes in bursts, and "student" if not. Under a paper's
        recipe it is "absolute", which is J eq 42, negated.
    width : int, optional
        Units in each hidden layer of the maxout encoder. By default it follows from the channels.
    encoder : torch.nn.Module, optional
        Replaces the maxout encoder. A copy is trained, on whitened (batch, rank) float32 rows, and
        each restart begins from its weights.
    max_steps : int, optional
        The length of training. By default it follows from the size of the problem.
    n_init : int
        Restarts, trained side by side. The one with the lowest held-out loss is kept.
    recipe : {"default", "paper", "supplement"} or Recipe
        "paper" is J section 5.1.1, whose ramp replaces ``gamma``. "supplement" is S section G.2.
    engine : {"auto", "fused", "torch"}
        On the CPU, "auto" is the fast "fused" engine wherever it applies.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        "auto" takes a GPU if there is one. The fitted model always comes back to the CPU.
    random_state : int, numpy.random.Generator or None
        On one machine and engine, one seed gives one result. Global random state and thread
        settings are left alone.
    progress : bool, optional
        Show a progress bar. By default it shows in a terminal or a notebook.
    gaps : bool
        Take a row with NaN or infinity, in either argument, for a gap that no pair crosses, and
        give NaN for it. Otherwise such a row is an error that gives its place.

    Attributes
    ----------
    n_components_ : int
        The number of components.
    n_pairs_ : int
        The number of true pairs in the data, the held-out ones included.
    loss_curve_ : ndarray
        The mean training loss over stretches of steps.
    loss_steps_ : ndarray
        The step at which each of those stretches ends.
    held_out_curve_ : ndarray of shape (n_checkpoints, 2)
        Steps, and the loss on held-out pairs at each.
    held_out_score_ : float
        `score` on the held-out pairs, or on the training pairs if the recipe holds none out.
    held_out_ranks_ : ndarray
        The share of shuffled pairs that each of those pairs outscores, in time order.
    n_steps_ : int
        The step whose state was kept. It is below ``recipe_.n_steps`` if the fit had overfitted.
    stability_ : ndarray of shape (n_components,)
        Mean absolute correlation with the matching component of the other restarts; NaN with one.
    recipe_ : Recipe
        The recipe that was used.
    engine_ : str
        The engine that was used.
    critic_ : str
        The critic that was used. Only this estimator has it.
    model_ : torch.nn.Module
        The trained model. Its ``encoder`` takes rows that ``whitening_`` has been called on.
    whitening_ : callable
        From samples to the encoder's inputs.
    """

    _starts_from_linear_ica = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        objective: ObjectiveName = "gamma",
        gamma: float = 1.0,
        n_layers: int = 3,
        lags: int | Sequence[int] = 1,
        critic: CriticName | Literal["auto"] = "auto",
        width: int | None = None,
        encoder: nn.Module | None = None,
        max_steps: int | None = None,
        n_init: int = 1,
        recipe: str | Recipe = "default",
        engine: EngineName = "auto",
        device: str = "auto",
        random_state: Any = 0,
        progress: bool | None = None,
        gaps: bool = False,
    ) -> None:
        self.n_components = n_components
        self.objective = objective
        self.gamma = gamma
        self.n_layers = n_layers
        self.lags = lags
        self.critic = critic
        self.width = width
        self.encoder = encoder
        self.max_steps = max_steps
        self.n_init = n_init
        self.recipe = recipe
        self.engine = engine
        self.device = device
        self.random_state = random_state
        self.progress = progress
        self.gaps = gaps

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        if fit:
            self.lags_ = _check_lags(self.lags)
        return lagged_pairs(table, self.lags_, samples.stretches)

    def _model(self, pairs: Pairs, rng: np.random.Generator) -> RatioModel:
        name = self.critic
        if name == "auto":
            name = "absolute" if self._follows_a_paper else _critic_for(pairs)
        self.critic_ = name
        encoder = self._encoder(pairs, rng)
        return RatioModel(encoder, component_critic(name, self.n_components_, len(self.lags_), rng))

    def _recipes(self, n_pairs: int) -> dict[str, Recipe]:
        return {"default": self._default_recipe(n_pairs), **published_temporal_recipes(n_pairs)}

    def _check_components(self, components: Array) -> None:
        warn_if_collapsed(components)
        if self.n_layers > 1:
            warn_if_too_easy(self.held_out_score_)

    def _sample_logits(self, pairs: Pairs) -> Array:
        """The mean over a sample's pair with its past and the pair that looks back at it.

        A replaced sample spoils both, while each of its neighbours loses only one.
        """
        logits = pair_logits(self.model_, pairs)
        total, count = np.zeros((2, len(pairs.x)))
        for rows in (pairs.anchors, pairs.anchors - self.lags_[0]):
            total[rows] += logits
            count[rows] += 1
        return total / np.maximum(count, 1)


def _critic_for(pairs: Pairs) -> CriticName:
    """Model loudness if one big change foretells another, after a lone outlier's echo has died."""
    rows = pairs.anchors[subsample_rows(len(pairs), 20_000)]
    rows = rows[rows > BURST_LAG]
    if len(rows) < 2:
        return "student"
    table = pairs.x.numpy()
    now, earlier = (
        rankdata(np.linalg.norm(table[t] - table[t - 1], axis=1))[:, None]
        for t in (rows, rows - BURST_LAG)
    )
    threshold = max(BURST_CORRELATION, 3 / np.sqrt(len(rows)))
    return "loudness" if correlations(now, earlier)[0, 0] > threshold else "student"


def _check_lags(lags: Any) -> tuple[int, ...]:
    if isinstance(lags, Integral) or not np.iterable(lags):
        return tuple(range(1, check_count(lags, "lags") + 1))
    return tuple(sorted({check_count(lag, "each of lags") for lag in lags}))
