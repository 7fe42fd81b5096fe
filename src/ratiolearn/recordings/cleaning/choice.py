"""Which components a user means."""

import re
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

NAME = re.compile(r"component[ _]?(\d+)", re.IGNORECASE)


def components_to_remove(model: Any, exclude: Any, keep: Any) -> list[int]:
    """Their positions from 0, in order. `ratiolearn.clean` says what the two lists may hold."""
    if keep is None:
        return _positions(model, () if exclude is None else exclude)
    if exclude is not None:
        raise ValueError("Give either the components to exclude or those to keep, and not both.")
    if not (kept := _positions(model, keep)):
        raise ValueError("No component would be kept. Name at least one.")
    return [k for k in range(model.n_components_) if k not in kept]


def listing(components: Iterable[int]) -> str:
    """Positions from 0 as the report words them, such as "components 1, 4"."""
    numbers = [str(k + 1) for k in components]
    return f"component{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _positions(model: Any, wanted: Any) -> list[int]:
    items = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
    count = model.n_components_
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise ValueError(f"A mask needs an entry for each of the {count} components.")
        return np.flatnonzero(items).tolist()
    found, absent = set(), []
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
        else:
            found.update(marked := _marked(model, item))
            absent += [] if marked else [item]
    if absent:
        message = f"No component was marked as {' or '.join(absent)}."
        if not found:
            raise ValueError(f"{message} Look at the report, and name components by number.")
        warnings.warn(message, stacklevel=4)
    return sorted(found)


def _marked(model: Any, kind: str) -> list[int]:
    if not hasattr(model, "artefacts_"):
        raise ValueError(
            f"{kind!r} is no component's number, and this model marks no kinds of artefact. Only "
            "`ratiolearn separate` does that, so run it, or name components by number."
        )
    if kind not in model.artefacts_:
        raise ValueError(
            f"{kind!r} is neither a component nor a kind of artefact. The kinds are "
            f"{', '.join(model.artefacts_)}."
        )
    return list(model.artefacts_[kind])
