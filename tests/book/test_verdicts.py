import shutil
from pathlib import Path

import pytest

from ratiolearn.book.chapters import Chapter, ChapterError
from ratiolearn.book.verdicts import collect_claims, verdict_tables
from ratiolearn.theory import Verdict, note_claim

ROOT = Path(__file__).parents[2]


def test_every_recorded_claim_is_linked_once():
    claims = collect_claims(ROOT)
    page = verdict_tables(claims)
    assert {page.count(f"<{claim.label}>") for claim in claims} == {1}


def test_each_verdict_has_its_own_section():
    claims = [
        note_claim(v.name.lower(), place="J", statement="S", verdict=v, finding="F", reason="R")
        for v in Verdict
    ]
    sections = verdict_tables(claims[::-1]).split("\n## ")[1:]
    for claim, section in zip(claims, sections, strict=True):
        assert section.lower().startswith(claim.verdict)
        assert claim.label in section


def test_a_repeated_id_is_refused(tmp_path):
    original = Chapter(ROOT, "density-ratios")
    for twin in Chapter(tmp_path, "one"), Chapter(tmp_path, "two"):
        for path in twin.source_path, twin.copy_path:
            path.parent.mkdir(parents=True, exist_ok=True)
        twin.source_path.touch()
        shutil.copy(original.copy_path, twin.copy_path)
    with pytest.raises(ChapterError, match="logistic-minimiser"):
        collect_claims(tmp_path)
