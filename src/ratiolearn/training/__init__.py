"""One trainer with two engines: torch for any module and device, and a fused one for the CPU."""

from ratiolearn.training.recipe import Recipe
from ratiolearn.training.trainer import DivergenceError

__all__ = ["DivergenceError", "Recipe"]
