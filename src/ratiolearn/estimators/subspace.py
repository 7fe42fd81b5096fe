"""The few features of two views that carry what each says about the other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ratiolearn.contrastive.encoders import MaxoutEncoder
from ratiolearn.contrastive.image_encoder import ImageEncoder
from ratiolearn.contrastive.models import Model, RatioModel
from ratiolearn.contrastive.objectives import ObjectiveName
from ratiolearn.contrastive.pairs import Pairs
from ratiolearn.contrastive.view_critics import BilinearCritic, NetworkCritic
from ratiolearn.estimators.base import copy_of_users_encoder
from ratiolearn.estimators.defaults import view_recipe, view_width
from ratiolearn.estimators.images import ImageShape, flat_rows, image_shape, pixel_scaling
from ratiolearn.estimators.inputs import (
    Samples,
    check_count,
    chunks,
    is_several,
    numeric_columns,
    plain,
    present_rows,
)
from ratiolearn.estimators.outputs import encode, fit_readout
from ratiolearn.estimators.paired import PairedEstimator
from ratiolearn.estimators.whitening import Array, Whitening
from ratiolearn.training.engines import EngineName
from ratiolearn.training.recipe import Recipe, published_recipe
from ratiolearn.training.trainer import Run

EncoderChoice = Literal["auto", "mlp", "conv", "pooled-conv"] | nn.Module | None

N_SHUFFLES = 4
# With this many features of images, quadratic a and b make training unsteady and add nothing.
MANY_FEATURES = 32


class ContrastiveSubspace(PairedEstimator):
    """Reduce two views of the same samples to the features that carry their dependence.

    It fits r = ψ(h_x, h_u) + a(h_x) + b(h_u), eq 3 of Sasaki and Takenouchi (2022), to the log
    density ratio. The features keep the mutual information (their Theorem 1) and leave out what is
    independent of the other view (Theorem 4). They are found up to an invertible map of all of them
    together, not one by one as in ICA.

    Pass the second view U as the second argument of `fit`, `score` and `outlier_score`. Each view
    is a table, or an array of images (n_samples, channels, height, width). U may also be 1-D.

    Parameters and attributes that are not listed here are those of `TemporalICA`. It trains on the
    torch engine.

    Parameters
    ----------
    n_components : int
        The number of features of X.
    n_layers, width : int
        The size of an "mlp" encoder. One layer is linear.
    n_context_components, n_context_layers : int, optional
        The number of features of U and the depth of its encoder; by default those of X.
    encoder, context_encoder : {"auto", "mlp", "conv", "pooled-conv"} or torch.nn.Module
        For X and for U. "auto" is the maxout "mlp" for a table and "conv" for images, or under a
        paper's recipe its "pooled-conv". A module is copied, and gets whitened rows or scaled
        images.
    critic : {"auto", "bilinear", "mlp"}
        The form of ψ. "mlp" adds a hidden layer on both views' features to the bilinear form.
        "auto" is "mlp", but "bilinear" for images or under a paper's recipe.
    negatives : {"auto", "shuffled", "all"}
        Set each true pair against up to four shuffled ones, or against all the others in its batch.
        "auto" leaves it to the recipe: by default "all" with the bilinear ψ, where they cost one
        matrix product.
    recipe : {"default", "paper", "paper-cifar"} or Recipe
        "paper" and "paper-cifar" are J section 5.2, for MNIST and for CIFAR-10.

    Attributes
    ----------
    image_shape_ : tuple or None
        The shape of one image of X, or None for a table.
    context_image_shape_ : tuple or None
        The same for U.
    """

    _longest_held_out_block = 100

    def __init__(
        self,
        n_components: int = 2,
        *,
        objective: ObjectiveName = "gamma",
        gamma: float = 1.0,
        n_layers: int = 3,
        n_context_components: int | None = None,
        n_context_layers: int | None = None,
        width: int | None = None,
        encoder: EncoderChoice = "auto",
        context_encoder: EncoderChoice = "auto",
        critic: Literal["auto", "bilinear", "mlp"] = "auto",
        negatives: Literal["auto", "shuffled", "all"] = "auto",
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
        self.n_context_components = n_context_components
        self.n_context_layers = n_context_layers
        self.width = width
        self.encoder = encoder
        self.context_encoder = context_encoder
        self.critic = critic
        self.negatives = negatives
        self.max_steps = max_steps
        self.n_init = n_init
        self.recipe = recipe
        self.engine = engine
        self.device = device
        self.random_state = random_state
        self.progress = progress
        self.gaps = gaps

    def transform_auxiliary(self, U: Any) -> Any:
        """The (n_samples, n_context_components) features of U, or a list of them for a list."""
        check_is_fitted(self)
        if is_several(U):
            return [self.transform_auxiliary(part) for part in U]
        self._check_context_names(U)
        rows = np.asarray(plain(flat_rows(U, self.context_image_shape_, "U")))
        u = numeric_columns(rows, finite=False)
        self._check_context_width(u)
        kept = present_rows(u, U, "U", self.gaps)
        encoder, white = _context_encoder(self.model_), self.context_whitening_
        features = [encode(encoder, white(np.nan_to_num(u[rows]))) for rows in chunks(len(u))]
        return np.where(kept[:, None], self.context_readout_(np.concatenate(features)), np.nan)

    def _samples(self, X: Any, y: Any, fit: bool) -> Samples:
        if fit:
            self.image_shape_, self.context_image_shape_ = image_shape(X, "X"), image_shape(y, "U")
        X, y = flat_rows(X, self.image_shape_, "X"), flat_rows(y, self.context_image_shape_, "U")
        return super()._samples(X, y, fit)

    def _check_channels(self, recording: Any, values: NDArray) -> None:
        """A view may hold any numbers, times and categories among them."""

    def _whitening(self, values: NDArray) -> Whitening:
        return pixel_scaling(values) if self.image_shape_ else super()._whitening(values)

    def _context_whitening(self, u: NDArray) -> Whitening:
        return pixel_scaling(u) if self.context_image_shape_ else super()._context_whitening(u)

    def _choose_n_components(self) -> int:
        count = check_count(self.n_components, "n_components")
        return count if self.image_shape_ else super()._choose_n_components()

    def _keep(self, run: Run, others: Sequence[Model], pairs: Pairs, values: NDArray) -> None:
        super()._keep(run, others, pairs, values)
        assert pairs.u is not None
        self.context_readout_ = fit_readout(
            _context_encoder(run.model), pairs.u, pairs.u.numpy(), magnitudes=False
        )

    def _check_components(self, components: Array) -> None:
        # Images are given more features than they need, and the spare ones are no fault.
        if not self.image_shape_:
            super()._check_components(components)

    @property
    def _has_images(self) -> bool:
        return bool(self.image_shape_ or self.context_image_shape_)

    @property
    def _is_bilinear(self) -> bool:
        if self.critic not in ("auto", "bilinear", "mlp"):
            raise ValueError(f'critic must be "auto", "bilinear" or "mlp", not {self.critic!r}.')
        if self.critic == "auto":
            return self._has_images or self._follows_a_paper
        return self.critic == "bilinear"

    def _model(self, pairs: Pairs, rng: np.random.Generator) -> RatioModel:
        assert pairs.u is not None
        d_x = self.n_components_
        d_u = _count_or(d_x, self.n_context_components, "n_context_components")
        depth = _count_or(self.n_layers, self.n_context_layers, "n_context_layers")
        h_x = self._view_encoder(self.encoder, pairs.x, self.image_shape_, d_x, self.n_layers, rng)
        h_u = self._view_encoder(
            self.context_encoder, pairs.u, self.context_image_shape_, d_u, depth, rng
        )
        if not self._is_bilinear:
            return RatioModel(h_x, NetworkCritic(d_x, d_u, rng), h_u)
        if self._follows_a_paper or (self._has_images and d_x >= MANY_FEATURES):
            return RatioModel(h_x, BilinearCritic(d_x, d_u, rng, n_side_units=0), h_u)
        return RatioModel(h_x, BilinearCritic(d_x, d_u, rng), h_u)

    def _view_encoder(
        self,
        choice: EncoderChoice,
        table: Tensor,
        shape: ImageShape,
        n_outputs: int,
        n_layers: int,
        rng: np.random.Generator,
    ) -> nn.Module:
        if choice is not None and not isinstance(choice, str):
            if shape is None:
                return copy_of_users_encoder(choice, table[:2], n_outputs)
            own = copy_of_users_encoder(choice, table[:2].unflatten(1, shape), n_outputs)
            return nn.Sequential(nn.Unflatten(1, shape), own)
        if choice in (None, "auto"):
            choice = "mlp" if shape is None else "pooled-conv" if self._follows_a_paper else "conv"
        if choice == "mlp":
            n_inputs = table.shape[1]
            width = _count_or(view_width(n_inputs, n_outputs), self.width, "width")
            return MaxoutEncoder(n_inputs, n_outputs, n_layers, width, rng)
        if choice not in ("conv", "pooled-conv"):
            raise ValueError(
                'An encoder must be "auto", "mlp", "conv", "pooled-conv" or a torch.nn.Module, '
                f"not {choice!r}."
            )
        if shape is None:
            raise ValueError(
                f"The {choice!r} encoder needs images (n_samples, channels, height, width), but "
                "its view is a table."
            )
        return ImageEncoder(shape, n_outputs, rng, pooled=choice == "pooled-conv")

    def _choose_recipe(self, n_pairs: int) -> Recipe:
        recipe = super()._choose_recipe(n_pairs)
        if self.negatives == "auto":
            return recipe
        if self.negatives not in ("shuffled", "all"):
            raise ValueError(
                f'negatives must be "auto", "shuffled" or "all", not {self.negatives!r}.'
            )
        everyone = recipe.batch_size - 1
        if self.negatives == "all":
            return replace(recipe, n_negatives=everyone)
        return replace(recipe, n_negatives=min(recipe.n_negatives, N_SHUFFLES))

    def _recipes(self, n_pairs: int) -> dict[str, Recipe]:
        default = view_recipe(n_pairs, self.n_layers, self._has_images, self.gamma)
        if self._is_bilinear:
            default = replace(default, n_negatives=default.batch_size - 1)
        return {
            "default": default,
            "paper": self._published_recipe(n_pairs, 300, 1e-4),
            "paper-cifar": self._published_recipe(n_pairs, 1200, 1e-5),
        }

    def _published_recipe(self, n_pairs: int, n_epochs: int, learning_rate: float) -> Recipe:
        """J section 5.2: all pairs, a constant rate, and γ = 0.1 for the first ten epochs."""
        recipe = published_recipe(n_pairs, n_epochs)
        return replace(
            recipe,
            n_negatives=recipe.batch_size - 1,
            learning_rate=learning_rate,
            l2=0.0,
            gamma_ramp=(0.1,) + (self.gamma,) * (n_epochs // 10 - 1),
        )


def _count_or(default: int, value: Any, name: str) -> int:
    return default if value is None else check_count(value, name)


def _context_encoder(model: Model) -> nn.Module:
    assert isinstance(model, RatioModel)
    assert model.context_encoder is not None
    return model.context_encoder
