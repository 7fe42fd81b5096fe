"""AutoICA with no settings: how well it recovers sources, how far to trust it, and its time."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import FastICA
from sklearn.linear_model import LinearRegression

from benchmarks.tasks import Row, on_all_cores, spread
from ratiolearn import AutoICA, LinearICA, TemporalICA, datasets
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.clue_problems import (
    CAUSES,
    CLUES,
    UNFAMILIAR_CAUSES,
    UNFAMILIAR_CLUES,
)
from ratiolearn.book.experiments.smooth_problems import (
    HOPELESS,
    OTHERS,
    SMOOTH,
    UNFAMILIAR,
    Kind,
    gaussians,
    layers,
    mixture,
)
from ratiolearn.metrics import mcc
from ratiolearn.unmixing.assessment.trust import LEAST_STABILITY

RIGHT, EXACT = 0.9, 0.98
# Not the other benchmarks' seeds, because some of AutoICA's faults were first seen on those.
SEEDS, HOPELESS_SEEDS, MANY_SEEDS = range(210, 215), range(210, 220), range(230, 250)
_memory = Memory(Path(__file__).parents[1] / "build" / "auto", verbose=0)


def _papers_task(n_layers: int, outliers: str) -> Callable[[int], problems.Mixture]:
    task = partial(problems.temporal, n_layers=n_layers, contamination=0.3 * bool(outliers))
    is_replaced = "replaced" in outliers
    return (
        partial(task, generator=datasets.replaced_autoregressive_sources) if is_replaced else task
    )


_JUMPS, _REPLACED = ", ε = 0.3", ", 30% replaced"
_CASES = [(n, each) for n in (1, 2, 3) for each in ("", _JUMPS, _REPLACED)]
PAPERS = {
    f"The papers' task, {n} layer{'s' * (n > 1)}{outliers}": _papers_task(n, outliers)
    for n, outliers in [*_CASES, (4, ""), (4, _JUMPS), (5, "")]
}
BURSTS = {f"{name}, bursts": partial(mixture, k, has_bursts=True) for name, k in SMOOTH.items()}
WITH_CLUES, WITH_CAUSES = CLUES | UNFAMILIAR_CLUES, CAUSES | UNFAMILIAR_CAUSES
KINDS = SMOOTH | OTHERS | UNFAMILIAR | HOPELESS | WITH_CLUES
TASKS = {name: partial(mixture, kind) for name, kind in KINDS.items()} | BURSTS | PAPERS


def _fit(estimator: Any, X: NDArray) -> float:
    """The seconds that it takes, on all its threads together."""
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        estimator.set_params(progress=False).fit(X)
    return time.process_time() - start


def _outcome(name: str, seed: int, method: str) -> dict[str, Any]:
    task = TASKS[name](seed)
    kind = {"auto": AutoICA, "contrast": TemporalICA, "linear": LinearICA}[method]
    seconds = _fit(estimator := kind(random_state=seed), task.X)
    components, count = estimator.transform(task.test), len(estimator.reliable_)
    return {
        "mcc": mcc(task.truth, components),
        "nearest": np.abs(np.corrcoef(components.T, task.truth.T)[:count, count:]).max(axis=1),
        "reliable": estimator.reliable_,
        "is_linear": estimator.is_linear,
        "clue": "".join(f.kind[5:] for f in estimator.findings_ if f.kind.startswith("clue_")),
        "seconds": seconds,
    }


def _outcomes(names: Sequence[str], method: str = "auto") -> dict[str, list[dict[str, Any]]]:
    """They take an hour in all, so they are kept in build/auto. Delete it to measure anew."""
    seeds = {name: HOPELESS_SEEDS if name in HOPELESS else SEEDS for name in names}
    calls = [(name, seed, method) for name in names for seed in seeds[name]]
    found = iter(on_all_cores(_memory.cache(_outcome), calls))
    return {name: [next(found) for _ in seeds[name]] for name in names}


def _mean(outcomes: list[dict[str, Any]], key: str) -> float:
    return float(np.mean([each[key] for each in outcomes]))


def smooth() -> Iterator[Row]:
    ours = _outcomes([*SMOOTH, *BURSTS])
    linear, contrast = (_outcomes(list(SMOOTH), method) for method in ("linear", "contrast"))
    for name in SMOOTH:
        yield {
            "Problem": name,
            "AutoICA": spread(each["mcc"] for each in ours[name]),
            "AutoICA, with bursts": spread(each["mcc"] for each in ours[f"{name}, bursts"]),
            "LinearICA": f"{_mean(linear[name], 'mcc'):.3f}",
            "TemporalICA": f"{_mean(contrast[name], 'mcc'):.3f}",
        }


def others() -> Iterator[Row]:
    for name, outcomes in _outcomes([*OTHERS, *UNFAMILIAR, *PAPERS]).items():
        counts = sorted({len(each["reliable"]) for each in outcomes})
        yield {
            "Problem": f"{name} (new)" if name in UNFAMILIAR else name,
            "AutoICA": spread(each["mcc"] for each in outcomes),
            "Components": ", ".join(map(str, counts)),
            "Linear fits": str(sum(each["is_linear"] for each in outcomes)),
            "Seconds": f"{_mean(outcomes, 'seconds'):.0f}",
        }


def _by_fastica(task: problems.Mixture, seed: int) -> float:
    with warnings.catch_warnings(action="ignore"):
        return task.recovery(FastICA(max_iter=1000, random_state=seed).fit(task.X))


def clues() -> Iterator[Row]:
    """Where loudness alone is the clue, a fit could fail on a rare draw, so there are more."""
    for name in WITH_CLUES:
        seeds = MANY_SEEDS if name.startswith("Loudness") else SEEDS
        fits = on_all_cores(_memory.cache(_outcome), [(name, seed, "auto") for seed in seeds])
        ours = np.array([each["mcc"] for each in fits])
        theirs = np.array([_by_fastica(TASKS[name](seed), seed) for seed in seeds])
        yield {
            "Problem": f"{name} (new)" if name in UNFAMILIAR_CLUES else name,
            "AutoICA": spread(ours),
            "FastICA": f"{theirs.mean():.3f}",
            "Draws below FastICA": f"{np.sum(ours < theirs)} of {len(seeds)}",
            "Clue": ", ".join(sorted({each["clue"] for each in fits})),
            "Seconds": f"{_mean(fits, 'seconds'):.0f}",
        }


def _read_out(name: str, seed: int) -> dict[str, Any]:
    """A linear regression from the components to the causes, graded on later samples."""
    task = mixture(WITH_CAUSES[name], seed)
    seconds = _fit(auto := AutoICA(random_state=seed), task.X)
    with warnings.catch_warnings(action="ignore"):
        rival = FastICA(auto.n_components_, random_state=seed).fit(
            gaussian_filter1d(task.X, 3, axis=0)
        )
    found = {"seconds": seconds, "count": auto.n_components_}
    smoothed = gaussian_filter1d(task.test, 3, axis=0)
    for method, components in (
        ("ours", auto.transform(task.test)),
        ("rival", rival.transform(smoothed)),
    ):
        (early, late), (known, wanted) = np.split(components, 2), np.split(task.truth, 2)
        guess = LinearRegression().fit(early, known).predict(late)
        found[method] = np.mean(
            [np.corrcoef(*pair)[0, 1] for pair in zip(guess.T, wanted.T, strict=True)]
        )
    return found


def causes() -> Iterator[Row]:
    for name in WITH_CAUSES:
        fits = on_all_cores(_memory.cache(_read_out), [(name, seed) for seed in SEEDS])
        yield {
            "Problem": f"{name} (new)" if name in UNFAMILIAR_CAUSES else name,
            "AutoICA": spread(each["ours"] for each in fits),
            "FastICA, smoothed": f"{_mean(fits, 'rival'):.3f}",
            "Components": ", ".join(map(str, sorted({each["count"] for each in fits}))),
            "Seconds": f"{_mean(fits, 'seconds'):.0f}",
        }


def _has_mark(method: str, n_layers: int, n_samples: int, seed: int) -> bool:
    count, rho = 2 + seed % 3, (0.0, 0.6, 0.9, 0.99)[seed % 4]
    task = mixture(Kind(gaussians(count, rho), layers(n_layers), n_samples), seed)
    _fit(
        estimator := {"AutoICA": AutoICA, "LinearICA": LinearICA}[method](random_state=seed), task.X
    )
    return bool(estimator.reliable_.any())


def gaussian() -> Iterator[Row]:
    """Twelve seeds go through two to four sources, at four degrees of smoothness."""
    for n_layers, n_samples in product((1, 2), (1_000, 10_000, 100_000)):
        row = {"Mixing layers": str(n_layers), "Samples": f"{n_samples:,}"}
        for method in "AutoICA", "LinearICA":
            calls = [(method, n_layers, n_samples, seed) for seed in MANY_SEEDS[:12]]
            marks = on_all_cores(_memory.cache(_has_mark), calls)
            row[f"{method}, fits with a mark"] = f"{sum(marks)} of {len(marks)}"
        yield row


def trust() -> Iterator[Row]:
    outcomes = _outcomes(list(TASKS))
    solvable = [name for name in TASKS if name not in HOPELESS]
    groups = {"All": list(TASKS), "Solvable": solvable, "Hopeless": list(HOPELESS)}
    for label, names in (groups | {name: [name] for name in HOPELESS}).items():
        fits = [each for name in names for each in outcomes[name]]
        nearest, marked = (np.hstack([each[k] for each in fits]) for k in ("nearest", "reliable"))
        yield {
            "Problems": label,
            "Fits": str(len(fits)),
            "Components": str(len(marked)),
            "Marked that are right": _share(nearest[marked] >= RIGHT),
            "Nearly exact that are marked": _share(marked[nearest >= EXACT]),
        }


def _share(flags: NDArray) -> str:
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.1%})" if len(flags) else "none"


def _besides_linear(X: NDArray, seed: int) -> tuple[AutoICA, float]:
    auto = AutoICA(random_state=seed)
    return auto, _fit(auto, X) - _fit(LinearICA(check_halves=False, random_state=seed), X)


def _unit_seconds() -> float:
    """Of a default three-layer TemporalICA fit to 10 channels × 30,000, once all is compiled."""
    X = TASKS[next(iter(SMOOTH))](SEEDS[0]).X
    _fit(AutoICA(), X[:3_000, :3]), _fit(TemporalICA(max_steps=10), X)
    return _fit(TemporalICA(n_layers=3), X)


def speed() -> Iterator[Row]:
    unit = _unit_seconds()
    yield {"Fit": "TemporalICA, 10 × 30,000", "Seconds": f"{unit:.1f}", "Ratio": "1.0"}
    deep = partial(problems.temporal, n_layers=3, n_samples=30_000)
    tasks = {
        "10 rhythms × 30,000, linear": TASKS["10 rhythms, linear"],
        "10 autoregressions × 30,000, 2 layers": TASKS[next(iter(SMOOTH))],
        "10 autoregressions × 30,000, 3 layers": deep,
        "10 autoregressions × 100,000, 5 layers": PAPERS["The papers' task, 5 layers"],
    }
    for name, task in tasks.items():
        seconds = _fit(AutoICA(), task(SEEDS[0]).X)
        yield {"Fit": name, "Seconds": f"{seconds:.1f}", "Ratio": f"{seconds / unit:.1f}"}


def eeg() -> Iterator[Row]:
    from benchmarks.linear_recordings import eegs

    unit = _unit_seconds()
    for name, recording in eegs().items():
        auto, seconds = _besides_linear(recording.X, SEEDS[0])
        yield {
            "Recording": name,
            "Chosen": auto.candidates_.query("chosen")["candidate"].item(),
            "Repeat": str(np.sum(auto.stability_ >= LEAST_STABILITY)),
            "Reliable": f"{auto.reliable_.sum()} of {auto.n_components_}",
            "Seconds besides the linear fit": f"{seconds:.1f}",
            "Ratio": f"{seconds / unit:.1f}",
        }
