from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from ratiolearn import TemporalICA, datasets
from ratiolearn.ratios.training import denormals
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser


def halved_smallest():
    return np.finfo(np.float32).smallest_normal / np.float32(2)


def test_only_this_thread_flushes_and_its_mode_comes_back():
    with ThreadPoolExecutor(1) as other:
        assert other.submit(halved_smallest).result() > 0
        with suppress(KeyError), denormals.flushed():
            with denormals.flushed():
                pass
            inside = bool(halved_smallest()), other.submit(denormals.are_flushed).result()
            raise KeyError
    assert inside == (False, False)
    assert halved_smallest() > 0


def test_the_fused_steps_run_with_denormals_flushed(monkeypatch):
    seen, step = set(), FusedOptimiser.step
    monkeypatch.setattr(
        FusedOptimiser, "step", lambda *args: (seen.add(denormals.are_flushed()), step(*args))
    )
    X = datasets.autoregressive_sources(2000, 2, random_state=0).values
    TemporalICA(max_steps=50, device="cpu").fit(X)
    assert seen == {True}
    assert not denormals.are_flushed()
