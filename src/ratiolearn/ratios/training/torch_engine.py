"""The reference engine: any module, by autograd, on the CPU or CUDA."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call, vmap

from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training import denormals
from ratiolearn.ratios.training.optimiser import Optimiser
from ratiolearn.ratios.training.recipe import Recipe


class TorchEngine:
    """Trains the models as one stacked model, on the device that holds them and the pairs.

    With ``graph``, the step is recorded once as a CUDA graph and then replayed. Stacking and
    graphs both need modules that keep no state, draw no random numbers and never ask the host.
    """

    def __init__(
        self, models: Sequence[Model], pairs: Pairs, recipe: Recipe, *, graph: bool = False
    ) -> None:
        self.models, self.pairs, self.n_negatives = models, pairs, recipe.n_negatives
        self.optimiser = Optimiser(models, recipe)
        self._leaves: dict[str, Tensor]
        if len(models) == 1:
            self._leaves = {name: models[0].get_parameter(name) for name in self.optimiser.shapes}
        else:
            stacked = self.optimiser.views(self.optimiser.values)
            self._leaves = {name: view.detach().requires_grad_() for name, view in stacked.items()}
        # A graph replays fixed addresses, so each step's inputs are copied into these.
        self._rows = pairs.x.new_zeros((len(models), recipe.batch_size), dtype=torch.int64)
        self._learning_rate = pairs.x.new_zeros(())
        self._losses = pairs.x.new_zeros(len(models))
        self._use_graph = graph
        self._graphs: dict[Objective, torch.cuda.CUDAGraph] = {}

    def state(self) -> list[Tensor]:
        return [*self.optimiser.state(), *(each for m in self.models for each in m.buffers())]

    @denormals.flushed()
    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        """Take a step on each of (n_steps, n_models, batch_size) rows; return the mean losses."""
        device = self.pairs.x.device
        batches = torch.as_tensor(rows, device=device)
        rates = torch.as_tensor(learning_rates, dtype=torch.float32, device=device)
        total = torch.zeros_like(self._losses)
        for batch, rate in zip(batches, rates, strict=True):
            self._rows.copy_(batch)
            self._learning_rate.copy_(rate)
            if not self._use_graph:
                self._step(objective)
            else:
                if objective not in self._graphs:
                    self._graphs = {objective: self._record(objective)}
                self._graphs[objective].replay()
            total += self._losses / len(batches)
        self.optimiser.refresh(int(self.optimiser.n_steps))
        return total.double().cpu().numpy()

    def _step(self, objective: Objective) -> None:
        x, u = self.pairs.take(self._rows)
        model = self.models[0]

        def loss(parameters: dict[str, Tensor], x: Tensor, u: Tensor) -> Tensor:
            return functional_call(model, parameters, (x, u, objective, self.n_negatives))

        with torch.enable_grad():
            if len(self.models) == 1:
                losses = model(x[0], u[0], objective, self.n_negatives)
            else:
                losses = vmap(loss)(self._leaves, x, u)
            leaves = list(self._leaves.values())
            gradients = torch.autograd.grad(losses.sum(), leaves, materialize_grads=True)
        self.optimiser.set_gradient(gradients)
        self._losses.copy_(losses.detach())
        self.optimiser.step(self._learning_rate)

    def _record(self, objective: Objective) -> torch.cuda.CUDAGraph:
        """Warm up on a side stream, as capture requires, then undo those steps and capture."""
        with torch.cuda.device(self.pairs.x.device):
            before = [tensor.clone() for tensor in self.optimiser.state()]
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):
                    self._step(objective)
            torch.cuda.current_stream().wait_stream(side)
            for tensor, saved in zip(self.optimiser.state(), before, strict=True):
                tensor.copy_(saved)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side):
                self._step(objective)
        return graph
