"""How a model is trained."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from ratiolearn.ratios.objectives import Objective


@dataclass(frozen=True)
class Recipe:
    """The settings of a training run.

    The defaults below are not those of ``recipe="default"``, which fits several settings to the
    problem. To change just one, start from a fitted ``recipe_`` and use `dataclasses.replace`.
    A Recipe sets only the training: a paper's recipe, given by name, also chooses the model.

    Parameters
    ----------
    n_steps, batch_size : int
        The number of steps, and of true pairs in each. Batches are drawn with replacement.
    n_negatives : int
        Shuffled pairs for each true one. ``batch_size − 1`` gives all pairs.
    learning_rate, warmup_steps, decay_fraction : float, int, float
        The rate rises linearly over the warm-up, and falls linearly to zero over the last
        ``decay_fraction`` of the steps.
    head_start : float
        The share of the steps, at the start, in which everything but the encoder of x learns. An
        encoder that moves first bends its outputs to suit an ignorant critic.
    l2 : float
        The loss gains ``l2`` times the sum of squares of every parameter with two or more axes.
    tether : float
        The loss gains ``tether`` times the encoder's squared distance from its start, which holds
        it there in directions that the objective does not care about.
    precondition : bool
        Rotate each layer's gradient onto its principal axes before Adam scales it, as the SOAP
        optimiser does. If false, the optimiser is plain Adam.
    clip : float
        Shrink a gradient that is longer than this multiple of the recent ones. 0 turns this off.
    held_out : float
        The share of pairs kept from training, to choose among restarts and to fall back on an
        earlier state when the fit has overfitted.
    gamma_ramp : tuple of float
        Values of γ that each hold for an equal share of the steps, in place of the objective's.

    References
    ----------
    Vyas et al. (2024) describe SOAP. :doc:`/book/reference/training` gives the reasons for the
    default settings.

    Examples
    --------
    >>> from ratiolearn import TemporalICA, datasets
    >>> from ratiolearn.training import Recipe
    >>> X = datasets.autoregressive_sources(5000, 2, random_state=0).values
    >>> recipe = Recipe(n_steps=300, batch_size=128, learning_rate=0.01)
    >>> TemporalICA(n_layers=1, recipe=recipe).fit(X).recipe_.batch_size
    128
    """

    n_steps: int
    batch_size: int = 256
    _: KW_ONLY
    n_negatives: int = 2
    learning_rate: float = 7e-3
    warmup_steps: int = 200
    decay_fraction: float = 0.6
    head_start: float = 0.0
    l2: float = 0.0
    tether: float = 0.0
    precondition: bool = True
    clip: float = 2.0
    held_out: float = 0.1
    gamma_ramp: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        requirements = {
            "n_steps, batch_size and n_negatives must be integers": all(
                isinstance(n, Integral) for n in (self.n_steps, self.batch_size, self.n_negatives)
            ),
            "n_steps must be at least 1": self.n_steps >= 1,
            "n_negatives must be from 1 to batch_size − 1": 1 <= self.n_negatives < self.batch_size,
            "learning_rate must be positive": self.learning_rate > 0,
            "decay_fraction must be from 0 to 1": 0 <= self.decay_fraction <= 1,
            "head_start must be from 0 to 1": 0 <= self.head_start <= 1,
            "held_out must be from 0 to 0.5": 0 <= self.held_out <= 0.5,
            "warmup_steps, l2, tether, clip and gamma_ramp must not be negative": all(
                value >= 0
                for value in (self.warmup_steps, self.l2, self.tether, self.clip, *self.gamma_ramp)
            ),
        }
        for requirement, is_met in requirements.items():
            if not is_met:
                raise ValueError(f"{requirement}, in {self}.")

    @property
    def first_encoder_step(self) -> int:
        return round(self.head_start * self.n_steps)

    def learning_rates(self, start: int, stop: int) -> NDArray[np.float64]:
        steps = np.arange(start, stop)
        rising = (steps + 1) / max(1, min(self.warmup_steps, self.n_steps // 5))
        falling = (self.n_steps - steps) / max(1, self.decay_fraction * self.n_steps)
        return self.learning_rate * np.minimum(1, np.minimum(rising, falling))

    def objective_at(self, step: int, objective: Objective) -> Objective:
        if not self.gamma_ramp:
            return objective
        stage = step * len(self.gamma_ramp) // self.n_steps
        return replace(objective, gamma=self.gamma_ramp[stage])


def published_recipe(
    n_pairs: int, n_epochs: int, batch_size: int = 256, ramp: tuple[float, float] | None = None
) -> Recipe:
    """What the papers share: Adam at a constant 1e-3, one shuffle, and ℓ₂ of 1e-4.

    ``ramp`` takes γ from its first value to its last, rising every 100 epochs.
    """
    return Recipe(
        n_steps=max(1, round(n_epochs * n_pairs / batch_size)),
        batch_size=batch_size,
        n_negatives=1,
        learning_rate=1e-3,
        warmup_steps=0,
        decay_fraction=0.0,
        l2=1e-4,
        precondition=False,
        clip=0.0,
        held_out=0.0,
        gamma_ramp=tuple(np.linspace(*ramp, n_epochs // 100).tolist()) if ramp else (),
    )
