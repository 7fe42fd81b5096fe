"""A Sphinx extension that completes the page of verdicts from the executed chapters."""

from collections import Counter
from pathlib import Path

import nbformat
from sphinx.application import Sphinx

from ratiolearn.book.chapters import CHAPTER_PAGES, ChapterError, find_chapters
from ratiolearn.book.outputs import claims_in
from ratiolearn.theory.claims import Claim, Verdict

PAGE = "book/verdicts"


def collect_claims(root: Path) -> list[Claim]:
    claims = [
        claim
        for chapter in find_chapters(root)
        for cell in chapter.read_copy().cells
        for claim in claims_in(cell.get("outputs", []))
    ]
    if repeated := [id for id, count in Counter(c.id for c in claims).items() if count > 1]:
        raise ChapterError(f"These ids name more than one claim: {', '.join(repeated)}.")
    return claims


def verdict_tables(claims: list[Claim]) -> str:
    """A MyST section for each verdict that some claim has earned."""
    lines = []
    for verdict in Verdict:
        if group := [claim for claim in claims if claim.verdict is verdict]:
            lines += ["", f"## {verdict.capitalize()} ({len(group)})", ""]
            lines += [":::{list-table}", ":header-rows: 1", ":widths: 14 46 16 24", ""]
            for row in [["Place", "Claim", "Error", "Control"], *map(_row, group)]:
                first, *rest = (" ".join(entry.split()) for entry in row)
                lines += [f"* - {first}", *(f"  - {entry}" for entry in rest)]
            lines.append(":::")
    return "\n".join(lines) + "\n"


def _row(claim: Claim) -> list[str]:
    place = f"{{ref}}`{claim.place} <{claim.label}>`"
    text = f"{claim.statement} **Finding:** {claim.finding}" if claim.finding else claim.statement
    measured = claim.measurement
    if measured is None:
        return [place, text, "not computed", claim.reason]
    return [
        place,
        text,
        f"{measured.error:.2g} (tolerance {measured.tolerance:g})",
        f"{measured.control}: misses by {measured.control_error:.3g}",
    ]


def _complete_page(app: Sphinx, document: str, source: list[str]) -> None:
    if document == PAGE:
        source[0] += verdict_tables(collect_claims(Path(app.srcdir)))


def _label_claims(app: Sphinx, document: str, source: list[str]) -> None:
    """The targets of the page's links are added here, since JupyterLab would show them as text."""
    if document.startswith(CHAPTER_PAGES):
        notebook = nbformat.reads(source[0], as_version=4)
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            for claim in claims_in([output]):
                output.data["text/markdown"] = f"({claim.label})=\n{output.data['text/markdown']}"
        source[0] = nbformat.writes(notebook)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _complete_page)
    app.connect("source-read", _label_claims)
    return {"parallel_read_safe": True}
