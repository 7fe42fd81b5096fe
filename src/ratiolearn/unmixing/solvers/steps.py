"""The steps of which a nonlinear fit is made, as frozen values. A *plan* is a tuple of them."""

from dataclasses import dataclass
from itertools import takewhile


@dataclass(frozen=True)
class Projection:
    """Keep the leading principal components."""

    n_outputs: int

    def __str__(self) -> str:
        return f"{self.n_outputs} principal components"


@dataclass(frozen=True)
class NewFlow:
    """Fit a flow of one layer, after a spline on each of its inputs if it ``bends_sensors``."""

    n_steps: int
    expects_outliers: bool
    bends_sensors: bool = False


@dataclass(frozen=True)
class FlowLayer:
    """Add a layer to the last flow, and train all of that flow again."""

    n_steps: int
    expects_outliers: bool


@dataclass(frozen=True)
class ContrastStep:
    """Fit an encoder as `TemporalICA` does. If it ``is_stacked``, it sees the channels too."""

    n_outputs: int
    n_layers: int
    n_steps: int
    gamma: float = 1.0
    is_stacked: bool = False

    def __str__(self) -> str:
        shape = "stacked " * self.is_stacked
        return f"{shape}contrast of {self.n_layers} layers (γ = {self.gamma:g})"


@dataclass(frozen=True)
class LinearStep:
    """Run the linear solver on the outputs so far."""

    def __str__(self) -> str:
        return "linear ICA"


Step = Projection | NewFlow | FlowLayer | ContrastStep | LinearStep
Steps = tuple[Step, ...]


def depth(plan: Steps) -> int:
    """The number of matrices with something nonlinear between them. A linear plan has one."""
    bends = sum(isinstance(step, FlowLayer) for step in plan)
    bends += sum(step.bends_sensors for step in plan if isinstance(step, NewFlow))
    return 1 + bends + sum(step.n_layers - 1 for step in plan if isinstance(step, ContrastStep))


def describe(plan: Steps) -> str:
    names = []
    for k, step in enumerate(plan):
        if isinstance(step, NewFlow):
            layers = list(takewhile(lambda later: isinstance(later, FlowLayer), plan[k + 1 :]))
            name = "robust " * step.expects_outliers + f"flow of {len(layers) + 1} layer"
            names.append(name + "s" * bool(layers) + " after bent sensors" * step.bends_sensors)
        elif not isinstance(step, FlowLayer):
            names.append(str(step))
    return ", then ".join(names)
