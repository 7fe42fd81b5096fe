"""The named presets of each contrastive method: ours, and those of the papers.

A preset is everything that a name such as "paper" chooses. An estimator's own parameters overrule
it wherever they are not "auto" or None.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from ratiolearn.metrics import correlations
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.recipe import Recipe, published_recipe
from ratiolearn.support.arrays import subsample_rows

# Steps for encoders of 1, 2, … layers.
STEPS_BY_DEPTH = (3_000, 10_000, 30_000, 100_000, 200_000)
VIEW_STEPS_BY_DEPTH = (1_000, 3_000, 5_000)
IMAGE_STEPS = 400
MOST_STEPS_A_PAIR = 25
SHORT, AMPLE = 5_000, 15_000
# Too weak to resist evidence in the pairs, but enough to stop a drift once they are all classified.
LINEAR_TETHER = 2e-3
BURST_LAG, BURST_CORRELATION = 12, 0.05


@dataclass(frozen=True)
class Preset:
    """``critic`` is a name for `build_model`, or "auto" to choose it from the data.

    With ``starts_linear`` a maxout encoder starts from linear ICA, and otherwise from a random
    rotation. The other fields concern the auxiliary variable or the second view.
    """

    recipe: Recipe
    critic: str
    width: int | None = None
    starts_linear: bool = False
    context: str = "full"
    n_context_layers: int = 2
    image_encoder: str = "conv"
    has_curved_sides: bool = True


@dataclass(frozen=True)
class Sizes:
    """Of a problem. ``width`` is the user's choice, if any, and ``is_maxout`` of the encoder."""

    n_pairs: int
    n_inputs: int
    n_layers: int
    width: int | None = None
    is_maxout: bool = True


def temporal_presets(sizes: Sizes) -> dict[str, Preset]:
    """ "paper" is J section 5.1.1, and "supplement" S section G.2."""
    width = default_width(sizes.n_pairs, sizes.n_inputs)
    paper = Preset(
        published_recipe(sizes.n_pairs, 1600, ramp=(0, 5)), "absolute", 4 * sizes.n_inputs
    )
    return {
        "default": Preset(_tethered_recipe(sizes, width), "auto", width, starts_linear=True),
        "paper": paper,
        "supplement": replace(paper, recipe=published_recipe(sizes.n_pairs, 1000, batch_size=128)),
    }


def segment_presets(sizes: Sizes) -> dict[str, Preset]:
    """ "paper" is S section G.1."""
    width = default_width(sizes.n_pairs, sizes.n_inputs)
    recipe = default_recipe(sizes.n_pairs, sizes.n_layers, sizes.width or width)
    return {
        "default": Preset(recipe, "rates", width),
        "paper": Preset(published_recipe(sizes.n_pairs, 1000), "free", 4 * sizes.n_inputs),
    }


def auxiliary_presets(sizes: Sizes) -> dict[str, Preset]:
    """ "paper" is J section 5.1.2."""
    # A u says far less of each source than its own past does, so spare units overfit.
    narrow = max(12, 2 * sizes.n_inputs + 2)
    width = narrow if sizes.n_layers <= 2 else default_width(sizes.n_pairs, sizes.n_inputs)
    recipe = replace(_tethered_recipe(sizes, width), head_start=0.1 if sizes.is_maxout else 0)
    papers = published_recipe(sizes.n_pairs, 1500, ramp=(0.1, 3))
    return {
        "default": Preset(recipe, "loudness", width, starts_linear=True),
        "paper": Preset(
            papers, "logcosh", 4 * sizes.n_inputs, context="elementwise", n_context_layers=1
        ),
    }


def view_presets(sizes: Sizes, has_images: bool, critic: str, gamma: float) -> dict[str, Preset]:
    """``critic`` is the user's choice. "paper" and "paper-cifar" are J section 5.2."""
    ours = "bilinear" if has_images else "mlp"
    recipe = _view_recipe(sizes.n_pairs, sizes.n_layers, has_images, gamma)
    if (ours if critic == "auto" else critic) == "bilinear":
        recipe = replace(recipe, n_negatives=recipe.batch_size - 1)

    def published(n_epochs: int, learning_rate: float) -> Preset:
        """All pairs, a constant rate, and γ = 0.1 for the first ten epochs."""
        shared = published_recipe(sizes.n_pairs, n_epochs)
        papers = replace(
            shared,
            n_negatives=shared.batch_size - 1,
            learning_rate=learning_rate,
            l2=0.0,
            gamma_ramp=(0.1,) + (gamma,) * (n_epochs // 10 - 1),
        )
        return Preset(papers, "bilinear", image_encoder="pooled-conv", has_curved_sides=False)

    return {
        "default": Preset(recipe, ours),
        "paper": published(300, 1e-4),
        "paper-cifar": published(1200, 1e-5),
    }


def critic_for(pairs: Pairs) -> str:
    """One that models loudness, if a big change foretells another once an outlier's echo dies."""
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


def default_width(n_pairs: int, n_inputs: int) -> int:
    """The papers' four units an input, but fewer on short data and for many channels."""
    wanted = round(2.8 * n_inputs) if n_pairs < SHORT else 4 * n_inputs
    return max(16, min(wanted, max(64, 2 * n_inputs)))


def default_recipe(n_pairs: int, n_layers: int, width: int) -> Recipe:
    """Short data gets smaller batches, more and gentler steps, and a firmer ℓ₂ prior.

    Deep and wide encoders get a lower rate: one step too far can push every logit to one side,
    where the γ-cross entropy has no gradient.
    """
    is_short, is_deep = n_pairs < SHORT, n_layers > 3
    stretch = 4 if is_short else 2 if n_pairs < AMPLE else 1
    n_steps = stretch * STEPS_BY_DEPTH[min(n_layers, len(STEPS_BY_DEPTH)) - 1]
    return Recipe(
        n_steps=min(n_steps, MOST_STEPS_A_PAIR * n_pairs),
        batch_size=256 if stretch == 1 else 128,
        n_negatives=6 if is_deep else 4,
        learning_rate=(4e-3 if is_short or is_deep else 6e-3) * min(1, math.sqrt(40 / width)),
        l2=min(5e-3, 1.5e-3 * (2_000 / n_pairs) ** 1.5),
    )


def _tethered_recipe(sizes: Sizes, width: int) -> Recipe:
    """For an encoder that starts from linear ICA."""
    recipe = default_recipe(sizes.n_pairs, sizes.n_layers, sizes.width or width)
    is_linear = sizes.n_layers == 1 and sizes.is_maxout
    return replace(recipe, tether=LINEAR_TETHER) if is_linear else recipe


def view_width(n_inputs: int, n_outputs: int) -> int:
    return max(min(max(16, 4 * n_inputs), 128), 2 * n_outputs)


def _view_recipe(n_pairs: int, n_layers: int, has_images: bool, gamma: float) -> Recipe:
    """For two views. Images soon become easy to pair by their details, so their training is short.

    With a γ above 1 few pairs have any gradient at first, so the first tenth of it has γ = 1.
    """
    recipe = Recipe(VIEW_STEPS_BY_DEPTH[min(n_layers, len(VIEW_STEPS_BY_DEPTH)) - 1], n_negatives=4)
    if has_images:
        ramp = (1.0,) + (gamma,) * 9 if gamma > 1 else ()
        recipe = replace(recipe, n_steps=IMAGE_STEPS, learning_rate=4e-3, l2=1e-4, gamma_ramp=ramp)
    return replace(recipe, n_steps=min(recipe.n_steps, max(100, n_pairs)))
