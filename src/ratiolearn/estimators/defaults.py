"""The default recipe, from the size of the problem."""

from ratiolearn.training.recipe import Recipe

STEPS_BY_DEPTH = (4_000, 10_000, 25_000, 120_000, 240_000)


def default_recipe(
    n_pairs: int, n_components: int, n_layers: int, width: int, objective: str
) -> Recipe:
    n_steps = STEPS_BY_DEPTH[min(n_layers, len(STEPS_BY_DEPTH)) - 1]
    return Recipe(n_steps=min(n_steps, max(100, 3 * n_pairs)))
