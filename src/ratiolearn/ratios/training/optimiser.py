"""Adam in the eigenbasis of each layer's gradients, for one model or a stack of them.

A deep mixture squeezes some directions of the data far more than others, and plain Adam crawls
along them. Rotating each weight matrix's input side to the eigenvectors of Σ gᵀg lets Adam give
each such direction its own step size. This is the one-sided form of SOAP (Vyas et al. 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ratiolearn.ratios.training.recipe import Recipe

MOMENTUM, VARIANCE_MEMORY, EPSILON = 0.9, 0.999, 1e-8
NORM_MEMORY = 0.98
SCATTER_MEMORY = 0.75
LARGEST_ROTATION = 512
# On a GPU each parameter starts at a multiple of 16 bytes, as cuBLAS may assume of a bias.
CPU_ALIGNMENT, GPU_ALIGNMENT = 1, 4


@dataclass(frozen=True)
class Rotation:
    """The state kept for one weight matrix: (n_models, n_inputs, n_inputs) tensors."""

    name: str
    scatter: Tensor
    basis: Tensor


class Optimiser:
    """Gathers the parameters of same-shaped models into ``values``, with one row a model.

    The models' parameters become views of ``values``, so they are always up to date. The moments
    of Adam are stored in the rotated coordinates.
    """

    def __init__(self, models: Sequence[nn.Module], recipe: Recipe) -> None:
        self.clip = recipe.clip
        trainable = [{n: p for n, p in m.named_parameters() if p.requires_grad} for m in models]
        self.shapes = {name: p.shape for name, p in trainable[0].items()}
        first = next(iter(trainable[0].values()))
        multiple = CPU_ALIGNMENT if first.is_cpu else GPU_ALIGNMENT
        self._gaps = [
            first.new_zeros(len(models), -shape.numel() % multiple)
            for shape in self.shapes.values()
        ]
        self.values = self._flat(
            [torch.stack([each[name].detach() for each in trainable]) for name in self.shapes]
        )
        for name, stacked in self.views(self.values).items():
            for each, view in zip(trainable, stacked, strict=True):
                each[name].data = view

        # The gradient of the two quadratic penalties is penalty · values − pull.
        self.gradient, self.mean, self.variance, self.penalty, self.pull = (
            torch.zeros_like(self.values) for _ in range(5)
        )
        self.movable = torch.ones_like(self.values)
        self._first_encoder_step = recipe.first_encoder_step
        self.typical_norm = self.values.new_zeros(len(models), 1)
        self.n_steps = self.values.new_zeros(())
        self.rotations = []
        for name, penalty in self.views(self.penalty).items():
            shape = self.shapes[name]
            penalty.fill_(2 * recipe.l2 if len(shape) > 1 else 0)
            if name.startswith("encoder."):
                penalty += 2 * recipe.tether
                self.views(self.pull)[name].add_(2 * recipe.tether * self.views(self.values)[name])
            is_layer = len(shape) == 2 and not name.startswith("critic.")
            if recipe.precondition and is_layer and shape[1] <= LARGEST_ROTATION:
                identity = penalty.new_ones(len(models), shape[1]).diag_embed()
                self.rotations.append(Rotation(name, torch.zeros_like(identity), identity))
        self._gradients = self.views(self.gradient)
        self.refresh(0)

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """Cut an (n_models, n_values) tensor into the shapes of the parameters."""
        sizes = [
            size
            for shape, gap in zip(self.shapes.values(), self._gaps, strict=True)
            for size in (shape.numel(), gap.shape[1])
        ]
        parts = flat.split(sizes, dim=1)[::2]
        return {
            name: part.view(len(flat), *shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def set_gradient(self, gradients: Sequence[Tensor]) -> None:
        """From one for each parameter, in their order, with a first axis if models are stacked."""
        self._flat(gradients, out=self.gradient)

    def _flat(self, parts: Sequence[Tensor], out: Tensor | None = None) -> Tensor:
        pieces = [
            piece
            for part, gap in zip(parts, self._gaps, strict=True)
            for piece in (part.reshape(len(gap), -1), gap)
            if piece.shape[1]
        ]
        return torch.cat(pieces, dim=1, out=out)

    def state(self) -> list[Tensor]:
        """Every tensor that training changes and a later step reads."""
        moments = [self.mean, self.variance, self.typical_norm, self.n_steps, self.movable]
        return [self.values, *moments, *(t for r in self.rotations for t in (r.scatter, r.basis))]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """Use up ``gradient``. Nothing here waits for the device, so a CUDA graph can replay it."""
        gradient = self.gradient.addcmul_(self.penalty, self.values).sub_(self.pull)
        if self.clip:
            norm = gradient.norm(dim=1, keepdim=True)
            typical = torch.where(self.typical_norm > 0, self.typical_norm, norm)
            allowed = torch.minimum(norm, self.clip * typical)
            gradient.mul_(torch.where(allowed < norm, allowed / norm, 1))
            self.typical_norm.copy_(allowed.lerp(typical, NORM_MEMORY))
        for rotation in self.rotations:
            matrix = self._gradients[rotation.name]
            rotation.scatter.baddbmm_(matrix.mT, matrix)
            matrix.copy_(matrix @ rotation.basis)

        self.n_steps += 1
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.variance.lerp_(gradient.square(), 1 - VARIANCE_MEMORY)
        spread = (self.variance / (1 - VARIANCE_MEMORY**self.n_steps)).sqrt() + EPSILON
        torch.div(self.mean / (1 - MOMENTUM**self.n_steps), spread, out=gradient)

        for rotation in self.rotations:
            matrix = self._gradients[rotation.name]
            matrix.copy_(matrix @ rotation.basis.mT)
        self.values.addcmul_(gradient, learning_rate * self.movable, value=-1)

    @torch.no_grad()
    def refresh(self, step: int) -> None:
        """Between chunks of steps: free the encoder when its time has come, and move to the
        current eigenbases, carrying the moments along."""
        for name, movable in self.views(self.movable).items():
            movable.fill_(step >= self._first_encoder_step or not name.startswith("encoder."))
        means, variances = self.views(self.mean), self.views(self.variance)
        for rotation in self.rotations if step else ():
            # A diverged model must not stop the others; the trainer finds it by its loss.
            scatter = rotation.scatter.nan_to_num(0, 0, 0).cpu().double()
            # CUDA's solver can fail on repeated eigenvalues, which dead units give.
            basis = torch.linalg.eigh(scatter).eigenvectors.to(rotation.basis)
            change = rotation.basis.mT @ basis
            means[rotation.name].copy_(means[rotation.name] @ change)
            variances[rotation.name].copy_(variances[rotation.name] @ change.square())
            rotation.basis.copy_(basis)
            rotation.scatter.mul_(SCATTER_MEMORY)
