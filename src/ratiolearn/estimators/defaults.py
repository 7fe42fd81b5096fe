"""The default recipe of the ICA estimators, from the size of the problem."""

import math

from ratiolearn.training.recipe import Recipe

# Steps of 256 pairs, for encoders of 1, 2, … layers.
STEPS_BY_DEPTH = (3_000, 10_000, 30_000, 100_000, 200_000)
MOST_STEPS_A_PAIR = 25
# Too weak to resist evidence in the pairs, but enough to stop a drift once they are all classified.
LINEAR_TETHER = 2e-3


def default_recipe(n_pairs: int, n_layers: int, width: int) -> Recipe:
    """Short data gets small batches, whose noise resists overfitting, and a firmer ℓ₂ prior.

    Deep and wide encoders get a lower rate: one step too far can push every logit to one side,
    where the γ-cross entropy has no gradient.
    """
    batch_size = 64 if n_pairs < 5_000 else 128 if n_pairs < 15_000 else 256
    n_steps = STEPS_BY_DEPTH[min(n_layers, len(STEPS_BY_DEPTH)) - 1] * 256 // batch_size
    return Recipe(
        n_steps=min(n_steps, MOST_STEPS_A_PAIR * n_pairs),
        batch_size=batch_size,
        n_negatives=2 if n_layers <= 3 else 6,
        learning_rate=(8e-3 if n_layers <= 3 else 4e-3) * min(1, math.sqrt(40 / width)),
        l2=min(5e-3, 2e-3 * (2_000 / n_pairs) ** 1.5),
    )
