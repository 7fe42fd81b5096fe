"""J Figures 5 to 7 and Table 6: features of an image's top half, learned from its bottom half."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from ratiolearn import ContrastiveSubspace
from ratiolearn.book.experiments.probe import (
    papers_probe_accuracy,
    probe_accuracy,
    tuned_probe_accuracy,
)
from ratiolearn.book.experiments.trial import PosedRun, Profile, Results, Runs, Trial, with_seeds
from ratiolearn.datasets.downloads import Source
from ratiolearn.datasets.images import IMAGE_FILES, ImageSet, halves, load_images, shuffle_pixels
from ratiolearn.ratios.models import Model
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.solvers.contrastive.presets import IMAGE_STEPS, Sizes, view_presets

N_FEATURES = 200
CONTAMINATION = 0.3
# A name in the book, then the objective and γ.
METHODS: dict[str, tuple[Any, float]] = {
    "gamma 5": ("gamma", 5.0),
    "gamma 10": ("gamma", 10.0),
    "logistic": ("logistic", 0.0),
    "nwj": ("nwj", 0.0),
    "infonce": ("infonce", 0.0),
    "dv": ("dv", 0.0),
}
CONTROLS = "pixels", "untrained"
# With our recipe, the learning curve is probed on this many labelled images, to save time.
N_CURVE_IMAGES = 10_000
PAPERS_INTERVAL, PAPERS_LAST = 1_000, 5
# J's recipe, but with few enough channels in the first convolution for one processor core.
NARROW, N_HIDDEN_CHANNELS = "paper-narrow", 8


@dataclass(frozen=True)
class ImageTrial(Trial):
    """``method`` is one of `METHODS` or `CONTROLS`. The probe always sees clean images.

    Under J's recipe, ``accuracy`` is by J's probe and ``converged`` by ours.
    ``n_images`` limits the training set, and ``max_steps`` the training, unless they are 0.
    """

    table: ClassVar[str] = "images"
    measures: ClassVar[tuple[str, ...]] = ("accuracy",)
    most_stacked: ClassVar[int] = 5

    dataset: ImageSet
    method: str
    contamination: float = 0.0
    recipe: str = "default"
    n_images: int = 0
    max_steps: int = 0

    def sources(self) -> list[Source]:
        return IMAGE_FILES[self.dataset]

    @property
    def uses_gpu(self) -> bool:
        return self.method != "pixels"

    def pose(self, seed: int, device: str) -> PosedRun:
        data = load_images(self.dataset)
        train, labels = (part[: self.n_images or None] for part in (data.train, data.train_labels))
        tops = [halves(images)[0].reshape(len(images), -1) for images in (train, data.test)]
        if self.method == "pixels":
            accuracy = partial(tuned_probe_accuracy, tops[0], labels, tops[1], data.test_labels)
            return PosedRun(None, None, None, lambda: {"accuracy": accuracy()})

        estimator, is_ours = self.estimator(seed, device, len(train)), self.recipe == "default"
        curve: dict[int, float] = {}
        untrained: list[Model] = []

        @cache
        def tables() -> list[torch.Tensor]:
            return [whitened_table(x, estimator.whitening_) for x in tops]

        def probe(model: Model, grader: Callable[..., float], n_labelled: int = 0) -> float:
            some, (known, unknown) = slice(n_labelled or None), tables()
            features = _features(model, known[some]), _features(model, unknown)
            return grader(features[0], labels[some], features[1], data.test_labels)

        def observe(model: Model, step: int) -> None:
            if self.method == "untrained":
                untrained.append(copy.deepcopy(model))
            elif is_ours and (step in (0, 50, 100) or step % 200 == 0):
                curve[step] = probe(model, probe_accuracy, N_CURVE_IMAGES)
            elif not is_ours and _is_probed(step, estimator.recipe_.n_steps):
                curve[step] = probe(model, papers_probe_accuracy)

        def grade() -> Results:
            model = untrained[0] if untrained else estimator.model_
            results: Results = {"accuracy": probe(model, probe_accuracy)}
            if not is_ours:
                last = list(curve.values())[-PAPERS_LAST:] or [probe(model, papers_probe_accuracy)]
                results = {"accuracy": float(np.mean(last)), "converged": results["accuracy"]}
            points = " ".join(f"{step}:{accuracy:.4f}" for step, accuracy in curve.items())
            return results | (
                {"score": estimator.held_out_score_, "curve": points} if curve else {}
            )

        spoiled, _ = shuffle_pixels(train, self.contamination, random_state=seed)
        top, bottom = halves(spoiled.astype(np.float32))
        return PosedRun(estimator, top, bottom, grade, observe, curve)

    def expected_seconds(self) -> float:
        is_cifar, share = self.dataset == "cifar-10", (self.n_images or 60_000) / 60_000
        if self.method in CONTROLS:
            return 20 * share
        if self.recipe != "default":
            n_steps = self.max_steps or share * (1200 * 50_000 if is_cifar else 300 * 60_000) / 256
            return 20 * share + n_steps * (0.042 if is_cifar else 0.03)
        return 25 * share + (self.max_steps or IMAGE_STEPS) * (0.2 if is_cifar else 0.13)

    def estimator(self, seed: int, device: str, n_images: int) -> ContrastiveSubspace:
        objective, gamma = METHODS.get(self.method, METHODS["logistic"])
        recipe: Any = self.recipe
        if recipe == NARROW:
            presets = view_presets(Sizes(n_images, 0, 3), True, "auto", gamma)
            papers = presets["paper-cifar" if self.dataset == "cifar-10" else "paper"]
            recipe = replace(papers, width=N_HIDDEN_CHANNELS)
        return ContrastiveSubspace(
            N_FEATURES,
            objective=objective,
            gamma=gamma,
            recipe=recipe,
            max_steps=1 if self.method == "untrained" else self.max_steps or None,
            device=device,
            random_state=seed,
        )


def _is_probed(step: int, n_steps: int) -> bool:
    """J probes after every interval. To save time, we pass over four in five of the middle ones."""
    is_at_an_end = step <= 2 * PAPERS_INTERVAL or n_steps - step < PAPERS_LAST * PAPERS_INTERVAL
    return step % (PAPERS_INTERVAL * (1 if is_at_an_end else 5)) == 0


@torch.no_grad()
def _features(model: Model, table: torch.Tensor) -> NDArray:
    device = next(model.parameters()).device
    return torch.cat([model.encoder(rows.to(device)).cpu() for rows in table.split(128)]).numpy()


def _plan(dataset: ImageSet, profile: Profile) -> Runs:
    if profile == "quick":
        base = ImageTrial(dataset, "pixels", n_images=5_000, max_steps=60)
        return with_seeds([replace(base, method=m) for m in (*CONTROLS, "gamma 5")], 1)
    recipe = NARROW if profile == "paper" else "default"
    cases = [("untrained", 0.0), *product(METHODS, (0.0, CONTAMINATION))]
    trials = [ImageTrial(dataset, method, share, recipe) for method, share in cases]
    pixels = with_seeds([ImageTrial(dataset, "pixels")], 1)  # nothing in it is random
    return pixels + with_seeds(trials, 10 if profile == "paper" else 3)


mnist = partial(_plan, "mnist")
fashion_mnist = partial(_plan, "fashion-mnist")
cifar_10 = partial(_plan, "cifar-10")
