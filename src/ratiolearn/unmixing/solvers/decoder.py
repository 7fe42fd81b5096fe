"""A network that maps components back to channels, for an unmixing that has no inverse."""

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss

from ratiolearn.ratios.encoders import MaxoutEncoder
from ratiolearn.ratios.training.optimiser import Optimiser
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.unmixing.maps.network import NetworkUnmixing, Readout
from ratiolearn.unmixing.preparation.whitening import Array, Whitening

RECIPE, N_LAYERS, WIDTH, CHUNK = Recipe(2_000, learning_rate=5e-3), 3, 64, 50


def fit_decoder(components: Array, channels: Array, rng: np.random.Generator) -> NetworkUnmixing:
    """By robust regression, on the CPU. Both tables need about unit variance, and no faults."""
    n_in, n_out = components.shape[1], channels.shape[1]
    network = MaxoutEncoder(n_in, n_out, N_LAYERS, max(WIDTH, 2 * n_in), rng)
    network.start_from(np.linalg.lstsq(components, channels, rcond=None)[0].T.astype(float))
    optimiser, parameters = Optimiser([network], RECIPE), list(network.parameters())
    x, y = (torch.from_numpy(table.astype(np.float32)) for table in (components, channels))
    rates = torch.from_numpy(RECIPE.learning_rates(0, RECIPE.n_steps)).float()
    for step, rate in enumerate(rates, 1):
        rows = torch.from_numpy(rng.integers(len(x), size=RECIPE.batch_size))
        with torch.enable_grad():
            loss = smooth_l1_loss(network(x[rows]), y[rows], beta=0.3)
            gradients = torch.autograd.grad(loss, parameters)
        optimiser.set_gradient(gradients)
        optimiser.step(rate)
        if step % CHUNK == 0:
            optimiser.refresh(step)
    unchanged = Readout(np.arange(n_out), np.zeros(n_out), np.ones(n_out), magnitudes=False)
    return NetworkUnmixing(Whitening(np.zeros(n_in), np.eye(n_in)), network, unchanged)
