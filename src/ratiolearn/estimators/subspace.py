"""The few features of two views that carry what each says about the other."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ratiolearn.estimators.paired import PairedEstimator
from ratiolearn.ratios.models import Model, RatioModel
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.support.arrays import Array
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.maps.network import NetworkUnmixing, fit_readout
from ratiolearn.unmixing.preparation.categories import coded, with_indicators
from ratiolearn.unmixing.preparation.images import ImageShape, flat_rows, image_shape, pixel_scaling
from ratiolearn.unmixing.preparation.samples import (
    Samples,
    check_count,
    count_or,
    is_several,
    numeric_columns,
    plain,
    present_rows,
)
from ratiolearn.unmixing.preparation.whitening import Whitening
from ratiolearn.unmixing.solvers.contrastive.presets import Preset, Sizes, view_presets, view_width
from ratiolearn.unmixing.solvers.contrastive.solver import TrainedRestarts, TrainingTask
from ratiolearn.unmixing.solvers.contrastive.specification import Architecture, EncoderShape

EncoderChoice = Literal["auto", "mlp", "conv", "pooled-conv"] | nn.Module | None

N_SHUFFLES = 4
N_HIDDEN_CHANNELS = {"conv": 32, "pooled-conv": 64}
# With this many features of images, quadratic a and b make training unsteady and add nothing.
MANY_FEATURES = 32


@dataclass(eq=False, repr=False)
class ContrastiveSubspace(PairedEstimator):
    """Reduce two views of the same samples to the features that carry their dependence.

    Each view has its own encoder, and a critic learns from their features to tell rows that belong
    together from shuffled rows. The features then keep the mutual information of the views, and
    leave out what is independent of the other view. They are found up to an invertible map of all
    of them together, not one by one as in ICA.

    Pass the second view U as the second argument of `fit`, `score` and `outlier_score`. Each view
    is a table, or an array of images (n_samples, channels, height, width). U may also be 1-D,
    and may hold labels as for `AuxiliaryICA`.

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
        How the two views' features are compared. "bilinear" sums their weighted products, and "mlp"
        adds to that a network with one hidden layer.
        "auto" is "mlp", but "bilinear" for images or under a paper's recipe.
    negatives : {"auto", "shuffled", "all"}
        Set each true pair against up to four shuffled ones, or against all the others in its batch.
        "auto" leaves it to the recipe: by default "all" with the bilinear critic, for which they
        cost one matrix product.
    recipe : {"default", "paper", "paper-cifar"} or Recipe
        "paper" and "paper-cifar" follow the 2022 paper (section 5.2), for MNIST and for CIFAR-10.

    Attributes
    ----------
    image_shape_ : tuple or None
        The shape of one image of X, or None for a table.
    context_image_shape_ : tuple or None
        The same for U.

    References
    ----------
    Sasaki and Takenouchi (2022). The critic is their equation 3. Their Theorem 1 says that the
    features keep the information, and their Theorem 4 that the features leave out the rest.

    Examples
    --------
    One of five hidden variables is related to U. The feature finds it in their mixture.

    >>> from ratiolearn import ContrastiveSubspace, datasets, metrics
    >>> data = datasets.subspace_sources(3000, n_sources=1, n_nuisance=4, random_state=0)
    >>> X, U = datasets.random_mixing(5, n_layers=1, random_state=0)(data.values), data.auxiliary
    >>> subspace = ContrastiveSubspace(1, n_layers=1, max_steps=300).fit(X, U)
    >>> metrics.mcc(data.sources, subspace.transform(X)) > 0.95
    True
    >>> subspace.transform_auxiliary(U).shape
    (3000, 1)
    """

    _longest_held_out_block = 100

    n_components: int = 2
    _: KW_ONLY
    n_context_components: int | None = None
    n_context_layers: int | None = None
    encoder: EncoderChoice = "auto"  # type: ignore[assignment]
    context_encoder: EncoderChoice = "auto"
    critic: Literal["auto", "bilinear", "mlp"] = "auto"
    negatives: Literal["auto", "shuffled", "all"] = "auto"

    def transform_auxiliary(self, U: Any) -> Any:
        """The (n_samples, n_context_components) features of U, or a list of them for a list."""
        check_is_fitted(self)
        if is_several(U):
            return [self.transform_auxiliary(part) for part in U]
        self._check_context_names(U)
        rows = coded(flat_rows(U, self.context_image_shape_, "U"), self.context_categories_)
        u = numeric_columns(np.asarray(plain(rows)), finite=False)
        kept = present_rows(u, U, "U", self.gaps)
        u = with_indicators(u, self.context_categories_)
        self._check_context_width(u)
        encoder = _context_encoder(self.model_)
        unmixing = NetworkUnmixing(self.context_whitening_, encoder, self.context_readout_)
        return np.where(kept[:, None], unmixing(np.nan_to_num(u)), np.nan)

    def _samples(self, X: Any, y: Any, fit: bool) -> Samples:
        if fit:
            self.image_shape_, self.context_image_shape_ = image_shape(X, "X"), image_shape(y, "U")
        X, y = flat_rows(X, self.image_shape_, "X"), flat_rows(y, self.context_image_shape_, "U")
        return super()._samples(X, y, fit)

    def _whitening(self, values: NDArray) -> Whitening:
        return pixel_scaling(values) if self.image_shape_ else super()._whitening(values)

    def _context_whitening(self, u: NDArray) -> Whitening:
        return pixel_scaling(u) if self.context_image_shape_ else super()._context_whitening(u)

    def _count_components(self) -> int:
        count = check_count(self.n_components, "n_components")
        return count if self.image_shape_ else super()._count_components()

    def _input_findings(self, X: Any, samples: Samples) -> list[Finding]:
        """A view may hold any numbers, times and categories among them."""
        return []

    def _keep(self, trained: TrainedRestarts, task: TrainingTask, samples: Samples) -> None:
        super()._keep(trained, task, samples)
        u = task.pairs.u
        assert u is not None
        encoder = _context_encoder(self.model_)
        self.context_readout_ = fit_readout(encoder, u, u.numpy(), magnitudes=False)

    def _mark_reliable(self, task: TrainingTask, samples: Samples, found: list[Finding]) -> None:
        """Only the subspace is determined, so no single feature can be right or wrong."""

    def _doubts(self, components: Array, pairs: Pairs) -> list[Finding]:
        # Images are given more features than they need, and the spare ones are no fault.
        return [] if self.image_shape_ else super()._doubts(components, pairs)

    @property
    def _has_images(self) -> bool:
        return bool(self.image_shape_ or self.context_image_shape_)

    def _presets(self, sizes: Sizes) -> dict[str, Preset]:
        if self.critic not in ("auto", "bilinear", "mlp"):
            raise ValueError(f'critic must be "auto", "bilinear" or "mlp", not {self.critic!r}.')
        return view_presets(sizes, self._has_images, self.critic, self._named_objective.gamma)

    def _recipe(self, preset: Preset) -> Recipe:
        recipe = super()._recipe(preset)
        choices = {
            "auto": recipe.n_negatives,
            "shuffled": min(recipe.n_negatives, N_SHUFFLES),
            "all": recipe.batch_size - 1,
        }
        if self.negatives not in choices:
            raise ValueError(
                f'negatives must be "auto", "shuffled" or "all", not {self.negatives!r}.'
            )
        return replace(recipe, n_negatives=choices[self.negatives])

    def _architecture(self, preset: Preset, pairs: Pairs) -> Architecture:
        assert pairs.u is not None
        d_x = self.n_components_
        d_u = count_or(d_x, self.n_context_components, "n_context_components")
        depth = count_or(self.n_layers, self.n_context_layers, "n_context_layers")
        h_x = self._view(preset, self.encoder, pairs.x, self.image_shape_, d_x, self.n_layers)
        h_u = self._view(
            preset, self.context_encoder, pairs.u, self.context_image_shape_, d_u, depth
        )
        critic = preset.critic if self.critic == "auto" else self.critic
        is_flat = not preset.has_curved_sides or (self._has_images and d_x >= MANY_FEATURES)
        return Architecture(
            h_x, "flat bilinear" if critic == "bilinear" and is_flat else critic, h_u
        )

    def _view(
        self,
        preset: Preset,
        choice: EncoderChoice,
        table: Tensor,
        shape: ImageShape,
        n_outputs: int,
        n_layers: int,
    ) -> EncoderShape:
        if choice is None or choice == "auto":
            kind: Any = "mlp" if shape is None else preset.image_encoder
        else:
            kind = choice
        if isinstance(kind, str) and kind not in ("mlp", "conv", "pooled-conv"):
            raise ValueError(
                'An encoder must be "auto", "mlp", "conv", "pooled-conv" or a torch.nn.Module, '
                f"not {kind!r}."
            )
        if kind in ("conv", "pooled-conv") and shape is None:
            raise ValueError(
                f"The {kind!r} encoder needs images (n_samples, channels, height, width), but "
                "its view is a table."
            )
        width = count_or(view_width(table.shape[1], n_outputs), self.width, "width")
        if kind in ("conv", "pooled-conv"):
            width = preset.width or N_HIDDEN_CHANNELS[kind]
        return EncoderShape(kind, n_outputs, n_layers, width, shape)


def _context_encoder(model: Model) -> nn.Module:
    assert isinstance(model, RatioModel)
    assert model.context_encoder is not None
    return model.context_encoder
