"""A Sphinx extension that completes the page of verdicts from the executed chapters."""

from collections import Counter
from pathlib import Path

import nbformat
from sphinx.application import Sphinx

from ratiolearn.book.chapters import CHAPTER_PAGES, ChapterError, find_chapters
from ratiolearn.book.comparisons import Reproduction, Row, rows_in
from ratiolearn.book.outputs import claims_in, texts_in
from ratiolearn.book.theory.claims import Claim, Verdict

PAGE = "book/verdicts"
# The page's sections and their titles, beginning with what a reader of the papers least expects.
SECTIONS: dict[str, str] = {
    Verdict.FALSE: "False",
    Verdict.VACUOUS: "Vacuous assumption",
    Reproduction.NOT_REPRODUCED: "Not reproduced",
    Reproduction.PARTLY: "Partly reproduced",
    Verdict.CORRECTED: "Holds after a correction",
    Verdict.NOT_TESTABLE: "Not testable here",
    Reproduction.NOT_RUN: "Not run",
    Verdict.SLIP: "Slip of notation",
    Reproduction.REPRODUCED: "Reproduced",
    Verdict.HOLDS: "Holds",
}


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


def collect_comparisons(root: Path) -> list[tuple[str, Row]]:
    """Every row of the chapters' tables on experiments, each with the name of its chapter."""
    return [
        (chapter.name, row)
        for chapter in find_chapters(root)
        for cell in chapter.read_copy().cells
        for text in texts_in(cell.get("outputs", []))
        for row in rows_in(text)
    ]


def verdict_tables(claims: list[Claim], comparisons: list[tuple[str, Row]]) -> str:
    """A MyST section for each verdict that some claim or experiment has earned."""
    lines = []
    for verdict, title in SECTIONS.items():
        checked = [_row(claim) for claim in claims if claim.verdict == verdict]
        compared = [
            [f"{{doc}}`/{CHAPTER_PAGES}{chapter}`", *row]
            for chapter, row in comparisons
            if row.outcome == verdict
        ]
        if checked or compared:
            lines += ["", f"## {title} ({len(checked) + len(compared)})"]
            lines += _table(["Place", "Claim", "Error", "Control"], "14 46 16 24", checked)
            lines += _table(["Chapter", "Claim", "Our result", "Verdict"], "18 34 34 14", compared)
    return "\n".join(lines) + "\n"


def _table(header: list[str], widths: str, rows: list[list[str]]) -> list[str]:
    if not rows:
        return []
    lines = ["", ":::{list-table}", ":header-rows: 1", f":widths: {widths}", ""]
    for row in [header, *rows]:
        first, *rest = (entry.replace("\n", " ") for entry in row)
        lines += [f"* - {first}", *(f"  - {entry}" for entry in rest)]
    return [*lines, ":::"]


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
        root = Path(app.srcdir)
        source[0] += verdict_tables(collect_claims(root), collect_comparisons(root))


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
