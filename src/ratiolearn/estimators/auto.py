"""ICA of a time series with no settings: it tries linear and nonlinear fits, and keeps the best."""

import time
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ratiolearn.estimators.linear import LinearICA
from ratiolearn.estimators.planned import PlannedICA, fitted_state, fitter_for, relative_error
from ratiolearn.estimators.predictive import PredictiveEstimator
from ratiolearn.support.progress import progress_bar
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.maps.chain import Stages
from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.preparation.samples import Samples
from ratiolearn.unmixing.search.fitter import Candidate, Fitter
from ratiolearn.unmixing.search.outcome import findings_of, search
from ratiolearn.unmixing.solvers.steps import depth

FROM_THE_WINNER = (
    "unmixing_",
    "filters_",
    "n_components_",
    "stability_",
    "reliable_",
    "held_out_score_",
    "held_out_ranks_",
)
OF_INPUT = (
    *("random_state", "gaps", "highpass", "sample_rate"),
    *("n_features_in_", "feature_names_in_", "n_pairs_", "highpass_"),
)
MEASURES = "held_out_likelihood", "memory", "dependence", "seconds"
COLUMNS = "candidate", "components", *MEASURES, "chosen"


class AutoICA(PredictiveEstimator):
    """Recover the sources of a time series with no settings, and say which ones to rely on.

    It starts with `LinearICA`. While the components still depend on each other, it tries more:
    flows, which are invertible networks that are fitted by likelihood, and then the contrastive
    networks of `TemporalICA`. It compares them on samples that it holds out. Last, it fits the
    winner again to each half of the data, to see which components come back.

    X is (n_samples, n_channels) data with its rows in time order, a list of such recordings, or an
    MNE ``Raw`` or ``Epochs``, as for `LinearICA`.

    Parameters
    ----------
    n_components : int, optional
        By default the rank of the data, less the components that are only white sensor noise.
    max_time : float, optional
        A budget in seconds. When it runs out, the best fit so far is kept, and a finding says so.
        The linear fit always runs to its end, and so does the compiling of a first run.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where the networks are trained. "auto" takes a GPU only for a large one. On the CPU, the
        candidates of each round share the cores. The fitted model always comes back to the CPU.
    random_state : int, numpy.random.Generator or None
        On one machine, and without ``max_time``, one seed gives one result on any number of cores.
    progress : bool, optional
        Show on stderr what is being tried. By default that shows in a terminal or a notebook.
    gaps : bool
        Take a row with NaN or infinity for a gap, and give NaN for it. Otherwise it is an error.
    highpass, sample_rate : float, optional
        As for `LinearICA`.

    Attributes
    ----------
    best_ : estimator
        The fitted winner. If it is a `LinearICA`, it has the mixing matrix and ``to_mne``.
    candidates_ : pandas.DataFrame
        A row for each fit that was tried, in order: its name as ``candidate``, its number of
        ``components``, its ``held_out_likelihood``, ``memory`` and ``dependence``, the ``seconds``
        that it took, and whether it was ``chosen``. :doc:`/book/reference/auto` defines these.
    reliable_ : ndarray of bool, of shape (n_components,)
        The components that the halves agree on, and that the others do not explain.
    findings_ : list of Finding
        What is known of the data and of the fit, each with a sentence.
    stability_ : ndarray of shape (n_components,)
        The least absolute correlation among a component and its matches in the two halves.
    inverse_error_ : float
        What `inverse_transform` gets wrong, as a share of the channels' standard deviation. It is
        zero to within rounding for a linear fit or a flow that keeps every component. For a
        contrastive fit the inverse is a fitted network, and this is its error on held-out samples.
    held_out_score_ : float
        `score` on samples that were not fitted.
    held_out_ranks_ : ndarray
        The score of each of those samples, in time order.
    n_components_ : int
        The number of components.
    n_layers : int
        The depth of the winner. It is 1 for a linear fit.
    n_pairs_ : int
        The number of samples that follow another without a gap.
    whitening_ : callable
        Maps samples to signals of about zero mean and unit variance.

    References
    ----------
    :doc:`/book/reference/auto` gives the method, its accuracy and its limits.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiolearn import AutoICA, datasets, metrics
    >>> sources = datasets.autoregressive_sources(10_000, 3, rho=0.95, random_state=0).values
    >>> X = datasets.random_mixing(3, n_layers=2, random_state=0)(sources)
    >>> auto = AutoICA().fit(X)
    >>> metrics.mcc(sources, auto.transform(X)) > 0.99
    True
    >>> auto.reliable_.tolist()
    [True, True, True]
    >>> np.allclose(auto.inverse_transform(auto.transform(X)), X)
    True
    """

    best_: Any
    inverse_error_: float

    _doubts = ("none_reliable",)

    method = "auto"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_time: float | None = None,
        device: str = "auto",
        random_state: Any = 0,
        progress: bool | None = None,
        gaps: bool = False,
        highpass: float | None = None,
        sample_rate: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_time = max_time
        self.device = device
        self.random_state = random_state
        self.progress = progress
        self.gaps = gaps
        self.highpass = highpass
        self.sample_rate = sample_rate

    def __getattr__(self, name: str) -> Any:
        if name in FROM_THE_WINNER and "best_" in vars(self):
            return getattr(self.best_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def n_layers(self) -> int:
        return 1 if self.is_linear else depth(self.best_.plan)

    def to_mne(self, info: Any) -> Any:
        """As `LinearICA.to_mne`, if the winner is linear. MNE cannot hold any other."""
        check_is_fitted(self)
        if not self.is_linear:
            raise ValueError("The fit is nonlinear, and MNE's ICA is linear. Use LinearICA.")
        return self.best_.to_mne(info)

    def _unmix(self, X: Any, samples: Samples) -> None:
        budget = np.inf if self.max_time is None else self.max_time
        if not isinstance(budget, Real) or not budget > 0:
            raise ValueError(f"max_time must be a positive number of seconds, not {budget!r}.")
        if self.device not in ("auto", "cpu"):
            from ratiolearn.ratios.training.devices import resolve_device

            resolve_device(self.device)
        deadline = time.monotonic() + float(budget)
        fitter, entrance = fitter_for(samples, self.random_state, self.device)
        linear_fits: dict[int, LinearICA] = {}

        def fit_linear(count: int | None) -> Stages:
            fitter.announce("linear ICA")
            ica = self._sharing_input(LinearICA(count, check_halves=True, progress=False))
            ica._unmix(X, samples)
            linear_fits[ica.n_components_] = ica
            return fitter.as_stages(ica.unmixing_, entrance)

        shape = "{desc} [{elapsed}]"
        with progress_bar(self.progress, bar_format=shape, desc="Trying") as bar:
            fitter.deadline, fitter.announce = (
                deadline,
                lambda text: bar.set_description_str(f"Trying: {text}"),
            )
            if not fitter.has_enough:
                fit_linear(self.n_components)
                (linear,) = linear_fits.values()
                self._keep_linear(linear, fitter, entrance, [Finding("too_short_to_search")])
                self.candidates_ = pd.DataFrame(
                    [("linear ICA", linear.n_components_, *[np.nan] * 4, True)], columns=COLUMNS
                )
                return
            outcome = search(fitter, fit_linear, self.n_components)
            linear = linear_fits[outcome.best.n_components]
            if outcome.best is outcome.linear:
                self._keep_linear(linear, fitter, entrance, findings_of(outcome, fitter))
            else:
                self.best_ = self._planned(outcome.best, fitter, entrance)
                self.inverse_error_ = self.best_.inverse_error_
                of_data = [each for each in linear.findings_ if each.level == "warning"]
                if at_odds := [f for f in linear.findings_ if f.kind == "recordings_disagree"]:
                    self.best_.reliable_[:], self.best_.findings_ = False, at_odds
                self.findings_ = of_data + self.best_.findings_ + findings_of(outcome, fitter)
        self.candidates_ = _table(fitter.tried, outcome.best)

    def _keep_linear(
        self, linear: LinearICA, fitter: Fitter, entrance: LinearUnmixing, found: list[Finding]
    ) -> None:
        self.best_, self.findings_ = linear, linear.findings_ + found
        channels = fitter.components(())
        rebuilt = linear.unmixing_.inverse(linear.unmixing_(entrance.inverse(channels)))
        self.inverse_error_ = relative_error(entrance(rebuilt), channels)

    def _planned(self, best: Candidate, fitter: Fitter, entrance: LinearUnmixing) -> PlannedICA:
        ica = self._sharing_input(PlannedICA(best.plan, device=self.device))
        vars(ica).update(fitted_state(best, fitter, entrance))
        return ica

    def _sharing_input(self, candidate: Any) -> Any:
        """The candidate, as it would be after reading this estimator's data."""
        vars(candidate).update({name: vars(self)[name] for name in OF_INPUT if name in vars(self)})
        return candidate


def _table(tried: list[Candidate], best: Candidate) -> pd.DataFrame:
    rows = [
        (
            str(each),
            each.n_components,
            np.nan if each.evidence.likelihood is None else float(each.evidence.likelihood.mean()),
            each.evidence.memory,
            float(each.evidence.dependence.total.mean()),
            each.seconds,
            each is best,
        )
        for each in tried
    ]
    return pd.DataFrame(rows, columns=COLUMNS)
