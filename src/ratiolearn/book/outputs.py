"""Reading a cell's outputs, and comparing those of two runs with a tolerance."""

import json
import math
import re
from collections.abc import Iterator

from nbformat import NotebookNode

from ratiolearn.book.theory.claims import METADATA_KEY, Claim

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
EMBEDDED_MEDIA_OR_ADDRESS = re.compile(r"(?<=;base64,)[\w+/=]+|(?<= at )0x[0-9a-fA-F]+")


def claims_in(outputs: list[NotebookNode]) -> list[Claim]:
    records = (output.get("metadata", {}).get(METADATA_KEY) for output in outputs)
    return [Claim.from_record(record) for record in records if record]


def texts_in(outputs: list[NotebookNode]) -> Iterator[str]:
    """Everything shown or glued, less the bytes of pictures and sounds."""
    for output in outputs:
        if output.output_type == "stream":
            yield output.text
        for mime_type, content in sorted(output.get("data", {}).items()):
            if "image/" in mime_type:
                yield f"<{mime_type}>"
            else:
                yield EMBEDDED_MEDIA_OR_ADDRESS.sub("", str(content))


def without_stderr(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Warnings and progress bars depend on the machine, so they are no part of a result."""
    return [output for output in outputs if output.get("name") != "stderr"]


def differences(
    recorded: list[NotebookNode], fresh: list[NotebookNode], tolerance: float = ABSOLUTE_TOLERANCE
) -> list[str]:
    """The lines whose words differ, or whose numbers differ by more than both tolerances."""
    before, after = _result_lines(recorded), _result_lines(fresh)
    if len(before) != len(after):
        return ["\n".join(["recorded:", *before, "now:", *after])]
    return [
        f"recorded: {old}\n     now: {new}"
        for old, new in zip(before, after, strict=True)
        if not _agree(old, new, tolerance)
    ]


def _result_lines(outputs: list[NotebookNode]) -> list[str]:
    lines = []
    for output in without_stderr(outputs):
        if claims := claims_in([output]):
            record = claims[0].to_record()
            if record["measurement"]:
                # The claim has already held its error to its own tolerance.
                del record["measurement"]["error"]
            lines.append(json.dumps(record, ensure_ascii=False))
        else:
            lines += [line for text in texts_in([output]) for line in text.splitlines()]
    return lines


def _agree(old: str, new: str, tolerance: float) -> bool:
    def words(line: str) -> list[str]:
        # Padding is dropped, since a minus sign on a zero shifts a column.
        return ["".join(part.split()) for part in NUMBER.split(line)]

    return words(old) == words(new) and all(
        math.isclose(float(a), float(b), rel_tol=RELATIVE_TOLERANCE, abs_tol=tolerance)
        for a, b in zip(NUMBER.findall(old), NUMBER.findall(new), strict=True)
    )
