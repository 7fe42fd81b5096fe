"""The trainer's public names. The trainer itself is `ratiolearn.ratios.training`."""

from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.support.errors import DivergenceError

__all__ = ["DivergenceError", "Recipe"]
