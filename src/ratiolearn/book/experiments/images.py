"""J Figures 5 to 7 and Table 6: features of an image's top half, learned from its bottom half."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from ratiolearn import ContrastiveSubspace
from ratiolearn.book.experiments.probe import probe_accuracy, tuned_probe_accuracy
from ratiolearn.book.experiments.trial import Plan, Problem, Profile, Results, Trial, with_seeds
from ratiolearn.datasets.downloads import Source
from ratiolearn.datasets.images import IMAGE_FILES, ImageSet, halves, load_images, shuffle_pixels
from ratiolearn.ratios.models import Model
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.solvers.contrastive.presets import IMAGE_STEPS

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


@dataclass(frozen=True)
class ImageTrial(Trial):
    """``method`` is one of `METHODS` or `CONTROLS`. The probe always sees clean images.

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

    def problem(self, seed: int, device: str) -> Problem:
        data = load_images(self.dataset)
        train, labels = (part[: self.n_images or None] for part in (data.train, data.train_labels))
        tops = [halves(images)[0].reshape(len(images), -1) for images in (train, data.test)]
        if self.method == "pixels":
            accuracy = partial(tuned_probe_accuracy, tops[0], labels, tops[1], data.test_labels)
            return Problem(None, None, None, lambda: {"accuracy": accuracy()})

        estimator = self._estimator(seed, device)
        curve: dict[int, float] = {}

        def probe(model: Model, n_labelled: int | None = None) -> float:
            tables = (
                whitened_table(x, estimator.whitening_) for x in (tops[0][:n_labelled], tops[1])
            )
            known, unknown = (_features(model, table) for table in tables)
            return probe_accuracy(known, labels[:n_labelled], unknown, data.test_labels)

        def observe(model: Model, step: int) -> None:
            if self.method == "untrained":
                untrained.append(copy.deepcopy(model))
            elif self.recipe != "default" and step % PAPERS_INTERVAL == 0:
                curve[step] = probe(model)
            elif self.recipe == "default" and (step in (0, 50, 100) or step % 200 == 0):
                curve[step] = probe(model, N_CURVE_IMAGES)

        def grade() -> Results:
            if self.method == "untrained":
                return {"accuracy": probe(untrained[0])}
            is_ours = self.recipe == "default"
            last = [probe(estimator.model_)] if is_ours else list(curve.values())[-PAPERS_LAST:]
            return {
                "accuracy": float(np.mean(last)),
                "score": estimator.held_out_score_,
                "curve": " ".join(f"{step}:{accuracy:.4f}" for step, accuracy in curve.items()),
            }

        untrained: list[Model] = []
        spoiled, _ = shuffle_pixels(train, self.contamination, random_state=seed)
        top, bottom = halves(spoiled.astype(np.float32))
        return Problem(estimator, top, bottom, grade, observe)

    def expected_seconds(self) -> float:
        is_cifar, share = self.dataset == "cifar-10", (self.n_images or 60_000) / 60_000
        if self.method in CONTROLS:
            return 20 * share
        if self.recipe != "default":
            return 0.4 * 1200 * 50_000 / 256 if is_cifar else 0.3 * 300 * 60_000 / 256
        return 25 * share + (self.max_steps or IMAGE_STEPS) * (0.2 if is_cifar else 0.13)

    def _estimator(self, seed: int, device: str) -> ContrastiveSubspace:
        objective, gamma = METHODS.get(self.method, METHODS["logistic"])
        return ContrastiveSubspace(
            N_FEATURES,
            objective=objective,
            gamma=gamma,
            recipe=self.recipe,
            max_steps=1 if self.method == "untrained" else self.max_steps or None,
            device=device,
            random_state=seed,
        )


@torch.no_grad()
def _features(model: Model, table: torch.Tensor) -> NDArray:
    device = next(model.parameters()).device
    return torch.cat([model.encoder(rows.to(device)).cpu() for rows in table.split(128)]).numpy()


def _plan(dataset: ImageSet, profile: Profile) -> Plan:
    if profile == "quick":
        base = ImageTrial(dataset, "pixels", n_images=5_000, max_steps=60)
        return with_seeds([replace(base, method=m) for m in (*CONTROLS, "gamma 5")], 1)
    papers = "paper-cifar" if dataset == "cifar-10" else "paper"
    recipe = papers if profile == "paper" else "default"
    cases = [("untrained", 0.0), *product(METHODS, (0.0, CONTAMINATION))]
    trials = [ImageTrial(dataset, method, share, recipe) for method, share in cases]
    pixels = with_seeds([ImageTrial(dataset, "pixels")], 1)  # nothing in it is random
    return pixels + with_seeds(trials, 10 if profile == "paper" else 3)


mnist = partial(_plan, "mnist")
fashion_mnist = partial(_plan, "fashion-mnist")
cifar_10 = partial(_plan, "cifar-10")
