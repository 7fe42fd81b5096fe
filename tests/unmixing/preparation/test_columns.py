import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.unmixing.preparation.columns import role

T = np.arange(1000)
NOISE = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("column 1", T / 250, "time"),
        ("column 1", (T / 250).round(2), "time"),
        ("Time (s)", T % 200 / 100, "time"),
        ("when", pd.date_range("2024-01-01", periods=1000, freq="s"), "time"),
        ("when", ["10:00:01"] * 1000, "time"),
        ("column 1", T + 1, "index"),
        ("packet", T % 256, "index"),
        ("eyes", T // 300 % 2, "label"),
        ("column 9", T // 25 * 7 % 40, "label"),
        ("stimulusCode", T // 10 * 7919 % 100, "label"),
        ("clock", T / 250 - (T == 400) / 100, "time"),
        ("unix", T // 13 / 20, "time"),
        ("column 1", T % 200 / 100, "time"),
        ("hour", T % 24, "index"),
        ("marker", np.where(T % 90, np.nan, NOISE), "mostly empty"),
        ("Index finger", (NOISE * 50).round(), "channel"),
        ("note", ["fine"] * 1000, "text"),
        ("Ref", np.zeros(1000), "constant"),
        ("Ref", np.full(1000, np.nan), "empty"),
        ("T", NOISE, "channel"),
        ("reaction time", NOISE, "channel"),
        ("Cz", (NOISE * 5).round(), "channel"),
        ("Cz", np.sin(T / 300), "channel"),
    ],
)
def test_a_column_is_known_by_its_name_and_values(name, values, expected):
    assert role(name, pd.Series(values)) == expected


@given(name=st.text(), seed=st.integers(0, 1000), scale=st.integers(-12, 9))
def test_a_random_walk_is_a_channel_under_any_name(name, seed, scale):
    walk = np.random.default_rng(seed).normal(size=200).cumsum() * 10.0**scale
    assert role(name, pd.Series(walk)) == "channel"
