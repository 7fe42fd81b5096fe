"""Nonlinear ICA of sources that are independent given an auxiliary variable."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from torch import nn

from ratiolearn.contrastive.critics import CriticName, component_critic
from ratiolearn.contrastive.encoders import MaxoutEncoder
from ratiolearn.contrastive.models import RatioModel
from ratiolearn.contrastive.objectives import ObjectiveName
from ratiolearn.contrastive.pairs import Pairs
from ratiolearn.estimators.inputs import check_count
from ratiolearn.estimators.paired import PairedEstimator
from ratiolearn.training.engines import EngineName
from ratiolearn.training.recipe import Recipe, published_recipe

# How many linear read-outs of h_u each component's ψ_i takes.
N_CONTEXTS = {"elementwise": 1, "full": 3}


class AuxiliaryICA(PairedEstimator):
    """Recover sources whose distributions change with an observed variable u.

    This is generalised contrastive learning (Hyvärinen, Sasaki and Turner 2019), with the robust
    and Donsker-Varadhan objectives of Sasaki and Takenouchi (2022). Pass u as the second argument
    of `fit`, `score` and `outlier_score`: (n_samples,) or (n_samples, k) numbers, or a list of them
    for a list of recordings. Integers are numbers too; for categories, use `SegmentICA`.

    Parameters and attributes that are not listed here are those of `TemporalICA`.

    Parameters
    ----------
    context : {"auto", "elementwise", "full"}
        "elementwise" sets component i against feature i of u alone (J Theorem 3). "full" sets it
        against all of h_u, through three linear read-outs of its own (J Proposition 2).
    critic : {"auto", "student", "loudness", "absolute", "logcosh", "learned"}
        The form of each ψ_i. "logcosh" is J section 5.1.2, negated.
    n_context_layers : int, optional
        Depth of the maxout encoder of u.
    recipe : {"default", "paper"} or Recipe
        "paper" is J section 5.1.2, whose ramp replaces ``gamma``. Under it, the three settings
        above default to "elementwise", "logcosh" and 1; otherwise to "full", "loudness" and 2.
    """

    _starts_from_linear_ica = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        objective: ObjectiveName = "gamma",
        gamma: float = 1.0,
        n_layers: int = 3,
        context: Literal["auto", "elementwise", "full"] = "auto",
        critic: CriticName | Literal["auto"] = "auto",
        n_context_layers: int | None = None,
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
        self.context = context
        self.critic = critic
        self.n_context_layers = n_context_layers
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

    def _model(self, pairs: Pairs, rng: np.random.Generator) -> RatioModel:
        assert pairs.u is not None
        paper, context, name = self._follows_a_paper, self.context, self.critic
        if context == "auto":
            context = "elementwise" if paper else "full"
        if context not in N_CONTEXTS:
            raise ValueError(f'context must be "auto", "elementwise" or "full", not {context!r}.')
        if name == "auto":
            name = "logcosh" if paper else "loudness"
        depth = (1 if paper else 2) if self.n_context_layers is None else self.n_context_layers
        d, n_contexts, n_inputs = self.n_components_, N_CONTEXTS[context], pairs.u.shape[1]
        width = max(self._width, min(2 * n_inputs, 128))
        context_encoder = MaxoutEncoder(
            n_inputs, n_contexts * d, check_count(depth, "n_context_layers"), width, rng
        )
        critic = component_critic(name, d, n_contexts, rng)
        return RatioModel(self._encoder(pairs, rng), critic, context_encoder)

    @property
    def _width(self) -> int:
        """A u says far less of each source than its own past does, so spare units overfit."""
        if self.width is None and self.n_layers <= 2 and not self._follows_a_paper:
            return max(12, 2 * len(self.whitening_.matrix) + 2)
        return super()._width

    def _recipes(self, n_pairs: int) -> dict[str, Recipe]:
        default = self._default_recipe(n_pairs)
        return {
            "default": replace(default, head_start=0.1 if self.encoder is None else 0),
            "paper": published_recipe(n_pairs, 1500, ramp=(0.1, 3)),
        }
