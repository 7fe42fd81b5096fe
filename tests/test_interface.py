"""What has been released stays. Run this file to add what is new to the released list."""

import argparse
import doctest
import inspect
import json
import re
from pathlib import Path

import pytest

import ratiolearn
from ratiolearn import datasets, losses, metrics, training
from ratiolearn.book.experiments.catalogue import EXPERIMENTS
from ratiolearn.cli import parser

RELEASED = Path(__file__).parent / "fixtures" / "interface.json"
API_PAGE = Path(__file__).parents[1] / "book" / "reference" / "api.md"
IN_THE_CHANGELOG = {
    "TemporalICA *:objective='gamma'",
    "TemporalICA *:gamma=1.0",
    "ratiolearn separate --objective=gamma",
    "ratiolearn separate --gamma=1.0",
}
PUBLIC = {
    name: getattr(module, name)
    for module in (ratiolearn, datasets, losses, metrics, training)
    for name in module.__all__
}


def parameters_of(function):
    """Each as "place:name=default", where a keyword-only one has the place "*"."""
    return [
        f"{'*' if each.kind is each.KEYWORD_ONLY else place}:{name}"
        + ("" if each.default is each.empty else f"={each.default!r}")
        for place, (name, each) in enumerate(inspect.signature(function).parameters.items())
    ]


def attributes_of(thing):
    """Those that its docstring promises, and its own properties."""
    section = (thing.__doc__ or "").partition("Attributes\n")[2]
    own = [name for name, member in vars(thing).items() if isinstance(member, property)]
    return re.findall(r"^ *(\w+) : ", section, re.MULTILINE) + [n for n in own if n[0] != "_"]


def arguments_of(command):
    found = []
    for action in command._actions:
        name = max(action.option_strings, key=len, default=action.dest)
        found.append(name if action.required else f"{name}={action.default}")
        found += [f"{name}=one of {choice}" for choice in action.choices or ()]
    return found


def current_interface():
    found = {"experiments": [f"{name}=" for name in EXPERIMENTS]}
    for name, thing in PUBLIC.items():
        is_error = inspect.isclass(thing) and issubclass(thing, Exception)
        found[name] = [] if is_error else parameters_of(thing)
        found[name] += [f".{attribute}=" for attribute in attributes_of(thing)]
        for member, method in inspect.getmembers(thing, inspect.isfunction):
            is_public = member[0] != "_" or member == "__call__"
            if (
                is_public
                and method.__module__.startswith("ratiolearn")
                and thing is not training.Recipe
            ):
                found[f"{name}.{member}"] = parameters_of(method)
    (commands,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    return found | {f"ratiolearn {n}": arguments_of(c) for n, c in commands.choices.items()}


def breaks(released, current):
    """What has gone or changed, and what is newly required."""
    found = [name for name in released if name not in current]
    for name in released.keys() & current.keys():
        old, new = set(released[name]), set(current[name])
        found += [f"{name} {each}" for each in old - new]
        found += [f"{name} {each}" for each in new - old if "=" not in each]
    return found


def test_nothing_released_has_gone():
    assert set(breaks(json.loads(RELEASED.read_text()), current_interface())) <= IN_THE_CHANGELOG


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a: None, True),
        (lambda a, b=2: None, True),
        (lambda a, c=2, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
    ],
)
def test_only_an_optional_addition_is_no_break(later, is_break):
    released = {"f": parameters_of(lambda a, b=1: None)}
    assert bool(breaks(released, {"f": parameters_of(later)})) == is_break


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_promised_attributes_exist():
    x, u = datasets.auxiliary_sources(1100, 2, 2, random_state=0)
    shared = set(attributes_of(ratiolearn.TemporalICA)) - {"critic_", "reliable_"}
    fits = {
        ratiolearn.TemporalICA: None,
        ratiolearn.SegmentICA: None,
        ratiolearn.AuxiliaryICA: u,
        ratiolearn.ContrastiveSubspace: u,
    }
    for kind, y in fits.items():
        assert {*shared, *attributes_of(kind)} <= set(vars(kind(max_steps=2).fit(x, y)))
    for kind in ratiolearn.LinearICA, ratiolearn.AutoICA:
        fitted = kind().fit(x)
        assert all(hasattr(fitted, name) for name in attributes_of(kind))
    result = ratiolearn.mutual_information(x, u, max_steps=2)
    assert attributes_of(ratiolearn.mutual_information) == list(vars(result))


def test_the_api_page_lists_the_public_names_and_no_others():
    listed = re.findall(r"^\.\. auto\w+:: (?:\S+\.)?(\w+)$", API_PAGE.read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_references_and_an_example_that_runs(name, tmp_path, monkeypatch):
    text = inspect.cleandoc(PUBLIC[name].__doc__)
    assert "\nReferences\n---" in text
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


if __name__ == "__main__":
    test_nothing_released_has_gone()
    lines = (f"{json.dumps(name)}: {json.dumps(v)}" for name, v in current_interface().items())
    RELEASED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
