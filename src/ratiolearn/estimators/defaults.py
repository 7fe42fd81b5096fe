"""The recipes of the estimators, from the size of the problem."""

import math
from dataclasses import replace

from ratiolearn.training.recipe import Recipe, published_recipe

# Steps for encoders of 1, 2, … layers.
STEPS_BY_DEPTH = (3_000, 10_000, 30_000, 100_000, 200_000)
VIEW_STEPS_BY_DEPTH = (1_000, 3_000, 5_000)
IMAGE_STEPS = 400
MOST_STEPS_A_PAIR = 25
SHORT = 5_000
# Too weak to resist evidence in the pairs, but enough to stop a drift once they are all classified.
LINEAR_TETHER = 2e-3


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
    stretch = 4 if is_short else 2 if n_pairs < 15_000 else 1
    n_steps = stretch * STEPS_BY_DEPTH[min(n_layers, len(STEPS_BY_DEPTH)) - 1]
    return Recipe(
        n_steps=min(n_steps, MOST_STEPS_A_PAIR * n_pairs),
        batch_size=256 if stretch == 1 else 128,
        n_negatives=6 if is_deep else 4,
        learning_rate=(4e-3 if is_short or is_deep else 6e-3) * min(1, math.sqrt(40 / width)),
        l2=min(5e-3, 1.5e-3 * (2_000 / n_pairs) ** 1.5),
    )


def published_temporal_recipes(n_pairs: int) -> dict[str, Recipe]:
    """J section 5.1.1 and S section G.2."""
    return {
        "paper": published_recipe(n_pairs, 1600, ramp=(0, 5)),
        "supplement": published_recipe(n_pairs, 1000, batch_size=128),
    }


def view_width(n_inputs: int, n_outputs: int) -> int:
    return max(min(max(16, 4 * n_inputs), 128), 2 * n_outputs)


def view_recipe(n_pairs: int, n_layers: int, has_images: bool, gamma: float) -> Recipe:
    """For two views. Images soon become easy to pair by their details, so their training is short.

    With a γ above 1 few pairs have any gradient at first, so the first tenth of it has γ = 1.
    """
    recipe = Recipe(VIEW_STEPS_BY_DEPTH[min(n_layers, len(VIEW_STEPS_BY_DEPTH)) - 1], n_negatives=4)
    if has_images:
        ramp = (1.0,) + (gamma,) * 9 if gamma > 1 else ()
        recipe = replace(recipe, n_steps=IMAGE_STEPS, learning_rate=4e-3, l2=1e-4, gamma_ramp=ramp)
    return replace(recipe, n_steps=min(recipe.n_steps, max(100, n_pairs)))
