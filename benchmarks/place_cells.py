"""Every method of the chapter on place cells, with a row for each run."""

import copy
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from cebra import CEBRA
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tasks import Row, on_all_cores
from ratiolearn import AutoICA, LinearICA, TemporalICA
from ratiolearn.book.experiments import place_cells as cells
from ratiolearn.book.experiments.place_cells import N_COMPONENTS, N_QUARTERS, Encoder
from ratiolearn.datasets.physiology import load_linear_track

FIRST_SEED = 200
METHODS = (
    "FastICA",
    "LinearICA",
    "Linear SFA",
    "TemporalICA, 1 layer",
    "Quadratic SFA",
    "CEBRA, 1 bin",
    "CEBRA, 10 bins",
    "TemporalICA, 3 layers",
    "AutoICA",
    "Lag of 1 bin",
    "Shuffled time",
    "Supervised, linear",
    "Supervised, network",
)
# Every method runs on each quarter, and these run on each with a second seed.
REPEATED = "TemporalICA, 1 layer", "CEBRA, 1 bin", "TemporalICA, 3 layers", "AutoICA"
# The second is CEBRA's model for recordings of this kind. Its outputs lie on a sphere, so three of
# them hold two numbers' worth.
CEBRA_MODELS = {
    "CEBRA, 1 bin": ("offset1-model-mse", "euclidean", N_COMPONENTS),
    "CEBRA, 10 bins": ("offset10-model", "cosine", N_COMPONENTS + 1),
}
CEBRA_STEPS, CEBRA_CHECKS = 2_000, 50


def table() -> Iterator[Row]:
    calls = [
        (method, FIRST_SEED + k)
        for method in METHODS
        for k in range(N_QUARTERS * (2 if method in REPEATED else 1))
    ]
    yield from on_all_cores(run, calls)


def run(method: str, seed: int) -> Row:
    session, quarter = cells.binned(load_linear_track()), seed % N_QUARTERS
    rows = cells.split(len(session.counts), quarter)
    lag = cells.shortest_lag(session.counts[rows.training], np.random.default_rng(seed))
    rates, start = session.rates[rows.training], time.process_time()
    with warnings.catch_warnings(action="ignore"):
        if method.startswith("Supervised"):
            encoder, facts = _supervised(method, rates, session.position[rows.training], seed), {}
        else:
            encoder, facts = _unsupervised(method, rates, lag, seed)
    seconds = time.process_time() - start
    scores = cells.scores(encoder(session.rates), session.position, rows)
    row = {"method": method, "seed": seed, "quarter": quarter + 1, "lag": lag}
    row |= {name: f"{score:.3f}" for name, score in scores.items()}
    row |= {name: facts.get(name, "") for name in ("n_reliable", "step", "winner")}
    return {name: str(value) for name, value in row.items()} | {"seconds": f"{seconds:.1f}"}


def _unsupervised(method: str, rates: NDArray, lag: int, seed: int) -> tuple[Encoder, dict]:
    match method:
        # Asked for two components, these would only rotate the two leading principal components.
        case "FastICA":
            ica = FastICA(max_iter=1000, random_state=seed).fit(rates)
            return cells.slowest_of(ica.transform, rates, lag), {}
        case "LinearICA":
            ica = LinearICA(check_halves=True, random_state=seed).fit(rates)
            marks = ica.reliable_[np.argsort(-cells.autocorrelations(ica.transform(rates), lag))]
            facts = {"n_reliable": marks[:N_COMPONENTS].sum()}
            return cells.slowest_of(ica.transform, rates, lag), facts
        case "Linear SFA":
            return cells.slow_features(rates, lag), {}
        case "Quadratic SFA":
            return cells.quadratic_slow_features(rates, lag), {}
        case "CEBRA, 1 bin" | "CEBRA, 10 bins":
            return _cebra(method, rates, lag, seed)
        case "AutoICA":
            auto = AutoICA(N_COMPONENTS, device="cpu", random_state=seed).fit(rates)
            winner = auto.candidates_.query("chosen").candidate.item()
            return auto.transform, {"n_reliable": auto.reliable_.sum(), "winner": winner}
    ica = TemporalICA(
        N_COMPONENTS,
        objective="gamma",
        n_layers=1 if method == "TemporalICA, 1 layer" else 3,
        lags=(1 if method == "Lag of 1 bin" else lag,),
        device="cpu",
        random_state=seed,
    )
    ica.fit(np.random.default_rng(seed).permutation(rates) if method == "Shuffled time" else rates)
    return ica.transform, {"n_reliable": ica.reliable_.sum(), "step": ica.n_steps_}


def _cebra(method: str, rates: NDArray, lag: int, seed: int) -> tuple[Encoder, dict]:
    """Like `TemporalICA`, it keeps the state with the least loss on a tenth of its pairs."""
    architecture, distance, n_outputs = CEBRA_MODELS[method]
    scaler = StandardScaler().fit(rates)
    early, late = np.split(scaler.transform(rates).astype(np.float32), [len(rates) * 9 // 10])
    torch.manual_seed(seed)
    cebra = CEBRA(
        architecture,
        distance=distance,
        output_dimension=n_outputs,
        conditional="time",
        time_offsets=lag,
        batch_size=256,
        learning_rate=1e-3,
        max_iterations=CEBRA_STEPS,
        device="cpu",
    )
    checks = []

    def check(step: int, solver: Any) -> None:
        features = solver.transform(torch.from_numpy(late))
        loss = solver.criterion(features[:-lag], features[lag:], features)[0].item()
        checks.append((loss, step, copy.deepcopy(solver.model.state_dict())))

    cebra.fit(early, callback=check, callback_frequency=CEBRA_CHECKS)
    _, step, state = min(checks, key=lambda each: each[0])
    cebra.model_.load_state_dict(state)
    return lambda new: cebra.transform(scaler.transform(new)), {"step": step}


def _supervised(method: str, rates: NDArray, position: NDArray, seed: int) -> Encoder:
    network = MLPRegressor(hidden_layer_sizes=(64, 64), early_stopping=True, random_state=seed)
    model = make_pipeline(StandardScaler(), network if "network" in method else LinearRegression())
    model.fit(rates, (position - position.mean()) / position.std())
    return lambda new: model.predict(new)[:, None]
