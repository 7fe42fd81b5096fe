"""The steps of which a fit is made, as frozen values."""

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
class ChangingFlow:
    """Grow ``n_tries`` flows for sources of changing level or loudness, and keep the likeliest."""

    n_layers: int
    n_tries: int

    def __str__(self) -> str:
        return f"flow of {self.n_layers} layers for changing sources"


@dataclass(frozen=True)
class CoupledStep:
    """Run the linear solver on what a vector autoregression fails to predict."""

    def __str__(self) -> str:
        return "linear ICA of coupled sources"


@dataclass(frozen=True)
class CausesStep:
    """Fit an encoder that gives the pooled past and the pooled future of a moment like outputs."""

    n_outputs: int
    width: float
    gap: int

    def __str__(self) -> str:
        return f"{self.n_outputs} slow causes"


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


Step = (
    Projection
    | NewFlow
    | FlowLayer
    | ChangingFlow
    | CoupledStep
    | CausesStep
    | ContrastStep
    | LinearStep
)
Steps = tuple[Step, ...]


def depth(steps: Steps) -> int:
    """The number of matrices with something nonlinear between them. A linear fit has one."""
    bends = sum(isinstance(step, FlowLayer | CausesStep) for step in steps)
    bends += sum(step.bends_sensors for step in steps if isinstance(step, NewFlow))
    return 1 + bends + sum(getattr(step, "n_layers", 1) - 1 for step in steps)


def has(steps: Steps, kind: type) -> bool:
    return any(isinstance(step, kind) for step in steps)


def describe(steps: Steps) -> str:
    names = []
    for k, step in enumerate(steps):
        if isinstance(step, NewFlow):
            layers = list(takewhile(lambda later: isinstance(later, FlowLayer), steps[k + 1 :]))
            name = "robust " * step.expects_outliers + f"flow of {len(layers) + 1} layer"
            names.append(name + "s" * bool(layers) + " after bent sensors" * step.bends_sensors)
        elif not isinstance(step, FlowLayer):
            names.append(str(step))
    return names[0] if has(steps, CausesStep) else ", then ".join(names)
