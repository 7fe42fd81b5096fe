"""Units of time and sample rates, as files write them. What is not understood gives None."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from ratiolearn.unmixing.preparation.columns import words

SECOND = r"s|se[ck]s?|seconds?|secondes?|sekunden?|segundos?"
SECONDS_IN = {
    SECOND: 1.0,
    rf"(m|milli)({SECOND})": 1e-3,
    rf"([uµμ]|micro|mikro)({SECOND})": 1e-6,
    rf"(n|nano)({SECOND})": 1e-9,
    r"mins?|minute[ns]?": 60.0,
    r"h|hrs?|hours?": 3600.0,
}
# Before a unit, each of these makes it another: "centi sec", "10 ms", "tenths of a second".
SCALES = re.compile(r"\d.*|[cdkp]|centi|deci|kilo|pico|femto|tenths?|hundredths?|of|per|x|k?ticks?")
RATE_WORDS = (
    r"(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|f_?s(?:ample)?|s_?(?:r|rate|freq)|"
    r"rate|sampling)(?:[ _]?hz)?"
)
_STEP_WORDS = r"(?:sampl(?:e|ing)[ _]?(?:interval|period)|interval|dt|time[ _]?step)"
# A number whose marks might group thousands is not matched, nor is a part of one.
_NUMBER = (
    r"(?![1-9]\d{0,2}[, '’]\d{3}(?!\d))"
    r"(?P<number>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![-.,:/]?\d|e[-+]?\d)"
)
_START = r"(?:^|[,;|\t#%])[\s\"]*"
_VALUE = (
    rf"\s*(?:[(\[](?P<before>[^)\]]*)[)\]])?[\s\"=:,;|]+{_NUMBER}"
    r"\"?(?:[,;][ \"]*(?=(?:[km]?hz|k?sps|k?s/s|[mu]?s(?:ec)?)\b)|[ \t]*)"
    r"(?P<after>[^\W\d][\w/]*(?![\w/]*\s*[=:]))?"
)
STATED_RATE = re.compile(
    rf"(?:{_START}|\b(?=sampl(?:e|ing)[ _]?[rf]|fs\b)){RATE_WORDS}{_VALUE}", re.IGNORECASE
)
STATED_STEPS = (
    re.compile(rf"{_START}{_STEP_WORDS}{_VALUE}", re.IGNORECASE),
    re.compile(rf"{_START}{_NUMBER}(?P<before>)\s*(?P<after>\w+)\s*(/|per )sample", re.IGNORECASE),
)
HERTZ = {"": 1.0, "hz": 1.0, "sps": 1.0, "s/s": 1.0, "samples/s": 1.0, "samples/sec": 1.0}
HERTZ |= {"samples/second": 1.0, "khz": 1e3, "ksps": 1e3, "ks/s": 1e3}


def seconds_in(unit: str) -> float | None:
    """The length of a unit such as "ms" or "[milli-seconds]"."""
    bare = re.sub(r"[\s._()\[\]-]", "", unit.lower()).removeprefix("in")
    return next((size for name, size in SECONDS_IN.items() if re.fullmatch(name, bare)), None)


def unit_of_time(name: str, unit_row: str) -> float | None:
    """The unit in a row of units, else that in the name's brackets, else that among its words."""
    if stated := unit_row.strip(" -") or "".join(re.findall(r"[(\[](.*)[)\]]", name)):
        return seconds_in(stated)
    parts = [re.sub(r"^time(stamp)?", "", word) or word for word in words(name)]
    if any(map(SCALES.fullmatch, parts)) or "/" in name.partition("/")[2]:
        return None
    pairs = [first + second for first, second in pairwise(parts)]
    return next(filter(None, map(seconds_in, [*pairs, *reversed(parts)])), None)


def stated_rate(lines: Iterable[str], decimal: str = ".") -> float | None:
    """The rate in lines such as "Sample Rate = 250 Hz" or "4 msec/sample", if they state one."""
    rates: set[float | None] = set()
    for line in lines:
        for pattern in (STATED_RATE, *STATED_STEPS):
            for match in pattern.finditer(line.strip()):
                if decimal == "," and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", match["number"]):
                    return None
                number = float(match["number"].replace(",", "."))
                unit = (match["before"] or match["after"] or "").strip().lower()
                if pattern is STATED_RATE:
                    rates.add((unit in HERTZ and number * HERTZ[unit]) or None)
                elif step := number * (seconds_in(unit) or 0):
                    rates.add(1 / step)
    known = [rate for rate in rates if rate and math.isfinite(rate)]
    is_one = known and len(known) == len(rates) and max(known) < 1.001 * min(known)
    return rounded_rate(min(known), 1e-5) if is_one else None


def rounded_rate(rate: float, tolerance: float) -> float:
    """A whole number of hertz, if the rate is within this share of one."""
    return float(round(rate)) if abs(round(rate) / rate - 1) < tolerance else float(f"{rate:.7g}")
