import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

from ratiolearn import DensityRatio, load
from ratiolearn.book.experiments.ratio_problems import (
    RatioProblem,
    columns,
    standard,
    tuned_problems,
)
from ratiolearn.unmixing.assessment.findings import FindingWarning

pytestmark = pytest.mark.slow


def fit(p, q, **options):
    return DensityRatio(random_state=0, **options).fit(p, q)


def kinds(ratio):
    return [finding.kind for finding in ratio.findings_]


def error(ratio, fresh, truth):
    return np.sqrt(np.mean((ratio.log_ratio(fresh) - truth) ** 2))


def people(n, shift, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": 1e6 * np.exp(shift + rng.normal(size=n)),
            "region": rng.choice(
                ["north", "south", None], n, p=[0.3 + shift / 2, 0.6 - shift / 2, 0.1]
            ),
            "age": pd.array(np.where(rng.random(n) < 0.2, None, rng.integers(18, 80, n)), "Int64"),
            "spend": rng.exponential(size=n) * rng.integers(2, size=n),
            "smokes": rng.random(n) < 0.3,
            "born": pd.Timestamp("1980-01-01", tz="UTC")
            + pd.to_timedelta(rng.random(n) * 9e3, "D"),
            "same": 7,
            "empty": np.nan,
        }
    )


@pytest.fixture(scope="module")
def survey():
    p, q = people(900, 0.8, 0), people(1500, 0, 1)
    return fit(p, q[q.columns[::-1]]), p, q


def test_a_messy_table_gets_its_true_ratio_and_divergence(survey):
    ratio, *_ = survey
    fresh = people(2000, 0.8, 2)
    regions = fresh.region.map({"north": np.log(7 / 3), "south": np.log(1 / 3)}).fillna(0)
    truth = 0.8 * np.log(fresh.income / 1e6) - 0.32 + regions
    assert error(ratio, fresh, truth) < 0.2 < truth.std() / 4
    divergence = 0.32 + 0.7 * np.log(7 / 3) + 0.2 * np.log(1 / 3)
    assert abs(ratio.divergence_.estimate - divergence) < 3 * ratio.divergence_.stderr < 0.25
    assert ratio.p_value_ < 1e-20
    assert ratio.feature_importances_[:2].min() > 0.3
    assert ratio.feature_importances_[2:].sum() < 0.05
    assert "region" in ratio.findings_[0].sentence


def test_the_weights_make_the_denominator_stand_for_the_numerator(survey):
    ratio, p, q = survey
    weights = ratio.weights(q)
    assert weights.mean() == pytest.approx(1)
    assert ratio.effective_sample_size_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert np.average(q.region == "north", weights=weights) == pytest.approx(0.7, abs=0.04)
    assert ratio.score(p, q) > -2 * np.log(2) + 0.2


def test_it_is_saved_whole(survey, tmp_path):
    ratio, p, _ = survey
    ratio.save(tmp_path / "ratio.safetensors")
    for again in load(tmp_path / "ratio.safetensors"), pickle.loads(pickle.dumps(ratio)):
        np.testing.assert_array_equal(again.weights(p), ratio.weights(p))
        assert (again.divergence_, again.findings_) == (ratio.divergence_, ratio.findings_)
        pd.testing.assert_frame_equal(again.candidates_, ratio.candidates_)
    assert clone(ratio).get_params() == ratio.get_params()


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("region", "North", "'North'"),
        ("smokes", 2, "'2'"),
        ("income", np.nan, "a missing value"),
    ],
)
def test_later_rows_that_are_coded_otherwise_get_a_warning(survey, name, value, words):
    ratio, *_ = survey
    fresh = people(400, 0, 3).astype({"smokes": int})
    with warnings.catch_warnings(action="error"):
        ratio.weights(fresh)
    fresh.loc[:19, name] = value
    with pytest.warns(FindingWarning, match=f"{name!r}, 5.0% of these rows hold {words}"):
        ratio.weights(fresh)


def test_later_rows_may_hold_what_the_fit_never_saw(survey):
    ratio, p, _ = survey
    odd = p.head(3).assign(region="moon", income=[-5, np.nan, 1e300], smokes=None, empty=1.0)
    with pytest.warns(FindingWarning):
        assert np.isfinite(ratio.weights(odd)).all()
    np.testing.assert_allclose(ratio.log_ratio(p.head(1)), ratio.log_ratio(p)[:1], atol=1e-5)
    with pytest.raises(ValueError, match=r"lacks \['age'\]"):
        ratio.log_ratio(p.drop(columns="age"))
    with pytest.raises(ValueError, match="'spend' of X holds text"):
        ratio.log_ratio(p.assign(spend="much"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["plain", "copies", "series", "labels", "fewest", "wide"])
def test_one_law_twice_shows_no_difference(kind):
    rng = np.random.default_rng(1)
    draw = {
        "plain": lambda: rng.normal(size=(2, 500, 8)),
        "copies": lambda: [rng.permutation(rng.normal(size=(120, 4)).repeat(6, 0)) for _ in "pq"],
        "series": lambda: lfilter([1], [1, -0.98], rng.normal(size=(2, 2000, 3)), axis=1),
        "labels": lambda: rng.choice(list("abcdef"), (2, 300)),
        "fewest": lambda: rng.normal(size=(2, 20)),
        "wide": lambda: rng.normal(size=(2, 40, 60)),
    }[kind]
    # A sound test errs on one draw in twenty, so a second draw decides if the first errs.
    for p, q in draw(), draw():
        if kinds(ratio := fit(p, q)) == ["no_difference"]:
            break
    assert kinds(ratio) == ["no_difference"]
    assert ratio.log_ratio(q).std() < 0.15
    assert not ratio.feature_importances_.any()


def test_normal_laws_far_apart_get_their_ratio_and_a_caveat():
    p, q, fresh, truth = RatioProblem(standard(4, 3), standard(4), (1000, 1000)).draw(0)
    with pytest.warns(UserWarning, match="hardly overlap"):
        ratio = fit(p, q)
    assert error(ratio, fresh, truth) < 0.05 * truth.mean()
    assert abs(ratio.divergence_.estimate - 18) < 3 * ratio.divergence_.stderr < 3


def test_other_laws_far_apart_get_no_confident_figure():
    p, q, _, truth = RatioProblem(
        *(columns(*[stats.laplace(k)] * 3) for k in (6, 0)), (800, 800)
    ).draw(0)
    with pytest.warns(UserWarning, match="have no ratio"):
        ratio = fit(p, q)
    assert abs(ratio.divergence_.estimate - truth.mean()) < 2 * ratio.divergence_.stderr


@pytest.mark.filterwarnings("ignore:Part of the numerator")
@pytest.mark.parametrize(
    "name", ["Five bumps against one wide bell", "The shift, with a tenth far out"]
)
def test_it_is_near_the_truth_where_a_linear_classifier_is_off_by_one(name):
    p, q, fresh, truth = tuned_problems()[name].draw(0)
    assert error(fit(p, q), fresh, truth) < 0.2


@pytest.mark.filterwarnings("ignore:Part of the numerator")
def test_a_small_odd_group_at_the_end_of_a_real_table_is_found():
    rows, is_benign = load_breast_cancer(return_X_y=True)
    usual = np.random.default_rng(0).permutation(rows[is_benign == 1])
    mixed = np.r_[usual[178:], rows[is_benign == 0][:25]]
    ratio = fit(mixed, usual[:178])
    assert ratio.p_value_ < 0.05
    assert roc_auc_score(np.arange(len(mixed)) >= 179, ratio.log_ratio(mixed)) > 0.9


def test_counts_are_not_fitted_by_a_spike_on_each_value():
    laws = (columns(*[stats.poisson(rate)] * 3) for rate in (5, 4))
    p, q, fresh, truth = RatioProblem(*laws, (1500, 1500)).draw(0)
    assert error(fit(p, q), fresh, truth) < truth.std() / 5


def test_a_few_wild_values_do_not_set_the_scale():
    p, q, fresh, truth = RatioProblem(standard(2, 0.7), standard(2), (800, 800)).draw(0)
    p[:3, 0], q[:2, 1] = 1e12, -9999
    assert error(fit(p, q), fresh, truth) < 0.25


@pytest.mark.parametrize(
    "options", [{"gamma": 2.0}, *({"objective": k} for k in ("logistic", "dv", "nwj", "infonce"))]
)
def test_an_objective_gives_the_network_alone(options):
    p, q, fresh, truth = RatioProblem(standard(2, 0.7), standard(2), (700, 1000)).draw(0)
    ratio = fit(p, q, **options)
    assert list(ratio.candidates_.name) == ["network"]
    assert error(ratio, fresh, truth) < truth.std() / 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_network_trains_on_cuda():
    p, q, fresh, truth = RatioProblem(standard(2, 0.7), standard(2), (1000, 1000)).draw(0)
    assert error(fit(p, q, objective="gamma", device="cuda"), fresh, truth) < 0.35


def test_a_column_of_names_is_reported():
    p, q = (pd.DataFrame({"who": [f"{side}{k}" for k in range(40)]}) for side in "pq")
    with pytest.warns(UserWarning, match="'who', 100% of the rows have labels too rare"):
        assert fit(p, q).p_value_ > 0.05


ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("q", "options", "message"),
    [
        (ROWS.head(5), {}, "denominator has 5 row"),
        (ROWS.rename(columns={"b": "c"}), {}, r"lacks \['b'\] and also has \['c'\]"),
        (np.ones((50, 3)), {}, "has 3 columns, and the numerator 2"),
        (np.ones((50, 2, 2)), {}, "must be a table"),
        (ROWS.assign(b=np.inf), {}, "'b' of the denominator contains infinity"),
        (
            ROWS.assign(b=["n/a", *ROWS.b[1:]]),
            {},
            "'b' holds measurements, but also text such as 'n/a'",
        ),
        (ROWS.set_axis(["a", "a"], axis=1), {}, "two columns called 'a'"),
        (ROWS, {"objective": "dv", "gamma": 1}, "gamma goes with"),
        (ROWS, {"objective": "best"}, "objective must be"),
        (ROWS, {"device": "tpu"}, "device"),
    ],
)
def test_bad_input_is_named(q, options, message):
    with pytest.raises(ValueError, match=message):
        fit(ROWS, q, **options)


def test_a_few_odd_rows_rank_lowest_even_if_the_difference_is_not_significant():
    reference, batch = np.random.default_rng(0).normal(size=(2, 100, 1))
    batch[:4] += 4
    ratio = fit(reference, batch)
    assert ratio.p_value_ > 0.05
    assert ratio.log_ratio(batch[:4]).mean() < np.quantile(ratio.log_ratio(batch[4:]), 0.1)
