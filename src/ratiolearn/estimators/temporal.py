"""Nonlinear ICA of time series, by telling consecutive samples from shuffled ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ratiolearn.estimators.contrastive import ContrastiveEstimator
from ratiolearn.ratios.critics import CriticName, check_critic
from ratiolearn.ratios.objectives import ObjectiveName
from ratiolearn.ratios.pairs import Pairs, lagged_pairs
from ratiolearn.support.arrays import Array
from ratiolearn.training import Recipe
from ratiolearn.unmixing.assessment.chance import saturation
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.assessment.trust import Trust, at_odds, judge_by_linear_rivals
from ratiolearn.unmixing.preparation.judged_blocks import judged_blocks
from ratiolearn.unmixing.preparation.samples import Samples, check_count
from ratiolearn.unmixing.preparation.signals import MarkedSignals
from ratiolearn.unmixing.solvers.contrastive.objective_choice import solve_choosing
from ratiolearn.unmixing.solvers.contrastive.presets import (
    Preset,
    Sizes,
    critic_for,
    temporal_presets,
)
from ratiolearn.unmixing.solvers.contrastive.solver import TrainingTask
from ratiolearn.unmixing.solvers.contrastive.specification import Architecture


@dataclass(eq=False, repr=False, kw_only=True)
class TemporalICA(ContrastiveEstimator):
    """Recover sources that each depend on their own past from a nonlinear mixture of them.

    It learns to tell true pairs, which are a sample and an earlier one close to it, from shuffled
    pairs. A network called the encoder maps each sample to components, and a function called the
    critic scores a pair from them, one component at a time. To do that well, the encoder has to
    separate the sources.

    With the logistic objective this is permutation contrastive learning (PCL). The objective
    "gamma" gives robust PCL (RPCL), and "dv" gives Donsker-Varadhan PCL (DV-PCL).

    Parameters
    ----------
    n_components : int, optional
        By default the rank of the data. With fewer, the most predictable sources are found.
    objective : {"auto", "gamma", "logistic", "dv", "nwj", "infonce"}
        What training minimises. "gamma" resists outliers, and "dv" needs fewer samples. "auto"
        :ref:`chooses the objective and γ <choosing-the-objective>` from the data, unless you give
        ``gamma`` or a paper's recipe. Then, and in the other estimators, it means "gamma".
    gamma : float, optional
        How readily the "gamma" objective ignores an implausible pair. It is 1 unless it is given or
        chosen. A larger value bears more outliers, but needs more data and converges more slowly.
        The other objectives do not use it.
    n_layers : int
        The depth of the encoder, a network in which each hidden unit takes the larger of two linear
        functions (maxout). One layer gives linear ICA.
    lags : int or sequence of int
        A sample is paired with the samples this far before it. An integer k means 1 to k.
    critic : {"auto", "student", "loudness", "absolute", "logcosh", "learned"}
        How a component is scored against its past. "student" expects the past to predict it, with
        heavy-tailed errors, and "loudness" also expects larger errors after a loud past. "absolute"
        charges the absolute error: it is the critic of the 2022 paper (equation 42) with its sign
        reversed. "logcosh" is a smooth form of that, and "learned" is a small network. "auto" takes
        "loudness" if the data comes in bursts and "student" if not, but "absolute" under a paper's
        recipe.
    width : int, optional
        Units in each hidden layer of the maxout encoder. By default it follows from the channels.
    encoder : torch.nn.Module, optional
        Replaces the maxout encoder. A copy is trained, on whitened (batch, rank) float32 rows, and
        each restart begins from its weights.
    max_steps : int, optional
        The length of training. By default it follows from the size of the problem.
    n_init : int
        The number of restarts, which are trained side by side. The one with the lowest loss on
        held-out pairs is kept.
    recipe : {"default", "paper", "supplement"} or Recipe
        The settings of the training. "paper" follows the 2022 paper (section 5.1.1), which raises γ
        during training and so ignores ``gamma``. "supplement" follows the supplement to the 2020
        paper (section G.2). Both take far longer than the default.
    engine : {"auto", "fused", "torch"}
        "fused" is compiled code for the CPU, and "torch" is slower there but trains any model.
        "auto" takes "fused" wherever it can.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        "auto" keeps a few small models on the CPU, and otherwise takes a GPU if one works. The
        fitted model always comes back to the CPU.
    random_state : int, numpy.random.Generator or None
        On one machine's CPU and one engine, one seed gives one result. Global random state and
        thread settings are left alone.
    progress : bool, optional
        Show a progress bar. By default it shows in a terminal or a notebook.
    gaps : bool
        If true, a row with NaN or infinity is a gap. No pair spans it, and its components are NaN.
        If false, such a row raises an error that says where it is.
    highpass, sample_rate : float, optional
        As for `LinearICA`.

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
        Each component's mean absolute correlation with its match in the other restarts. It is NaN
        if ``n_init`` is 1. Restarts can agree on a wrong answer, so go by ``reliable_``.
    reliable_ : ndarray of bool, of shape (n_components,)
        The components that the others do not explain, and that linear ICA leaves as they are when
        it is run on each half of them.
    objective_ : str
        The objective that was used.
    gamma_ : float
        Its γ, if it is "gamma" and the recipe does not vary γ.
    recipe_ : Recipe
        The recipe that was used.
    engine_ : str
        The engine that was used.
    critic_ : str
        The critic that was used. Only this estimator has it.
    model_ : torch.nn.Module
        The trained model. Its ``encoder`` takes rows that ``whitening_`` has been called on.
    findings_ : list of Finding
        What is known of the data and of the fit. The warnings of `fit` are worded from these.
    whitening_ : callable
        Maps samples to the encoder's inputs.

    References
    ----------
    Hyvärinen and Morioka (2017) introduced PCL, and Sasaki, Takenouchi, Monti and Hyvärinen (2020)
    its robust form. Sasaki and Takenouchi (2022) added the Donsker-Varadhan form.

    Examples
    --------
    >>> from ratiolearn import TemporalICA, datasets, metrics
    >>> sources = datasets.autoregressive_sources(10_000, 3, random_state=0).values
    >>> X = datasets.random_mixing(3, n_layers=2, random_state=0)(sources)
    >>> ica = TemporalICA(n_layers=2).fit(X)
    >>> metrics.mcc(sources, ica.transform(X)) > 0.95
    True
    >>> ica.outlier_score(X).shape
    (10000,)
    """

    method = "temporal"

    objective: ObjectiveName | Literal["auto"] = "auto"
    gamma: float | None = None
    lags: int | Sequence[int] = 1
    critic: CriticName | Literal["auto"] = "auto"
    highpass: float | None = None
    sample_rate: float | None = None

    def _fit(self, X: Any, y: Any) -> None:
        is_ramped = isinstance(self.recipe, Recipe) and self.recipe.gamma_ramp
        is_prescribed = is_ramped or self.recipe in ("paper", "supplement")
        if self.objective != "auto" or self.gamma is not None or is_prescribed:
            return super()._fit(X, y)
        with torch.inference_mode(False):
            task, samples = self._pose(X, y)
            return self._keep(*solve_choosing(task, self.is_linear), samples)

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        if fit:
            self.lags_ = _check_lags(self.lags)
        return lagged_pairs(table, self.lags_, samples.stretches)

    def _presets(self, sizes: Sizes) -> dict[str, Preset]:
        return temporal_presets(sizes)

    def _architecture(self, preset: Preset, pairs: Pairs) -> Architecture:
        self.critic_: str = preset.critic if self.critic == "auto" else check_critic(self.critic)
        if self.critic_ == "auto":
            self.critic_ = critic_for(pairs)
        return Architecture(self._encoder(preset), self.critic_)

    def _trust(self, task: TrainingTask, samples: Samples) -> Trust:
        if trust := at_odds(samples, self.n_components_):
            return trust
        table = task.pairs.x
        whole = MarkedSignals(table.numpy().T, samples.follows, np.zeros(len(table), bool))
        channels = judged_blocks(whole).signals
        components = self.unmixing_.of_whitened(channels.signals.T)
        return judge_by_linear_rivals(components.T, channels, may_bend=not self.is_linear)

    def _doubts(self, components: Array, pairs: Pairs) -> list[Finding]:
        too_easy = saturation(self.held_out_ranks_) if self.n_layers > 1 else []
        return super()._doubts(components, pairs) + too_easy


def _check_lags(lags: Any) -> tuple[int, ...]:
    if isinstance(lags, Integral) or not np.iterable(lags):
        return tuple(range(1, check_count(lags, "lags") + 1))
    return tuple(sorted({check_count(lag, "each of lags") for lag in lags}))
