"""Checking NAME=value settings against a chapter's parameters cell."""

import ast

from ratiolearn.book.chapters import Chapter, ChapterError


def default_parameters(chapter: Chapter) -> dict[str, object]:
    cells = [
        cell
        for cell in chapter.read_source().cells
        if "parameters" in cell.metadata.get("tags", [])
    ]
    if len(cells) != 1:
        raise ChapterError(f'{chapter.name} needs one cell tagged "parameters", not {len(cells)}.')
    defaults: dict[str, object] = {}
    exec(cells[0].source, {}, defaults)
    return defaults


def parse_overrides(chapter: Chapter, settings: list[str]) -> dict[str, object]:
    """Values for papermill, which on its own would only warn of a name that it does not know."""
    defaults = default_parameters(chapter)
    overrides = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ChapterError(f"A parameter is set as NAME=value, not {setting!r}.")
        if name not in defaults:
            raise ChapterError(
                f"{chapter.name} has no parameter {name!r}. It has: {', '.join(defaults)}."
            )
        overrides[name] = _parse_like(defaults[name], name, text)
    return overrides


def _parse_like(default: object, name: str, text: str) -> object:
    if isinstance(default, str):
        return text
    refusal = ChapterError(f"{name} takes a value like {default!r}, not {text!r}.")
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise refusal from None
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if isinstance(default, list | tuple) and isinstance(value, list | tuple):
        # papermill would inject a tuple as a string.
        return list(value)
    if default is not None and type(value) is not type(default):
        raise refusal
    return value
