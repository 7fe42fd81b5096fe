"""Which components and artefacts a user means."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ratiolearn.unmixing.artefacts.artefact import KINDS

NAME = re.compile(r"component[ _]?(\d+)", re.IGNORECASE)


class Choice(NamedTuple):
    """The ``components`` to remove whole, from 0 and in order, and the ``kinds`` of artefact."""

    components: list[int]
    kinds: list[str]


def choose(model: Any, exclude: Any, keep: Any) -> Choice:
    """`ratiolearn.clean` says what the two lists may hold."""
    if keep is None:
        return _read(model, () if exclude is None else exclude)
    if exclude is not None:
        raise ValueError("Give either the components to exclude or those to keep, and not both.")
    kept, kinds = _read(model, keep)
    for kind in kinds:
        if not (marked := getattr(model, "artefacts_", {}).get(kind)):
            raise ValueError(f"No component is marked as {kind}. Name those to keep by number.")
        kept += marked
    if not kept:
        raise ValueError("No component would be kept. Name at least one.")
    return Choice([k for k in range(model.n_components_) if k not in kept], [])


def listing(components: Iterable[int]) -> str:
    """Positions from 0 as the report words them, such as "components 1, 4"."""
    numbers = [str(k + 1) for k in components]
    return f"component{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _read(model: Any, wanted: Any) -> Choice:
    items = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
    count = model.n_components_
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise ValueError(f"A mask needs an entry for each of the {count} components.")
        return Choice(np.flatnonzero(items).tolist(), [])
    found = set()
    for item in items:
        if isinstance(item, Integral) and not isinstance(item, bool):
            if not 0 <= int(item) < count:
                raise ValueError(
                    f"There is no component at position {item}. In Python they count from 0, and "
                    f"the last is {count - 1}."
                )
            found.add(int(item))
        elif not isinstance(item, str):
            raise ValueError(f"{item!r} is neither the position of a component nor a name.")
        elif name := NAME.fullmatch(item):
            if not 1 <= int(name[1]) <= count:
                raise ValueError(
                    f"There is no component {name[1]}. They count from 1 to {count}, as in the "
                    "report."
                )
            found.add(int(name[1]) - 1)
        elif item not in KINDS:
            raise ValueError(
                f"{item!r} is neither a component nor a kind of artefact. The kinds are "
                f"{', '.join(KINDS)}."
            )
    return Choice(sorted(found), [kind for kind in KINDS if kind in items])
