"""What a fit of affine maps leaves unsettled, from the notes of its result."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from algebra import Doubt
from algebra.typing import Json
from instantiations.common.text import listing

KINDS = ("not reached", "open maps", "inverted")
_WHY_OPEN = {  # a finding and its remedy
    "symmetry": (
        "can be turned or mirrored without changing any example",
        "add an example with a shape that has no symmetry",
    ),
    "order": ("can change places without changing any example", "give them different arguments in some example"),
    "free": (
        "can move without changing any example, being hidden, flat, outside the window, or made up for by another",
        "add an example that shows more of that part",
    ),
    "unused": ("cannot be learned, as no example has that operator", "add one that has; the identity stands in"),
}


def doubts_of(notes: Mapping[str, Json], examples: int, operators: Collection[str] | None = None) -> list[Doubt]:
    """Of a fit to so many examples. Open maps count only for these `operators`, if some are given."""
    missed = [] if notes["reached"] else notes["missed"]
    doubts = []
    if not notes["reached"] and notes.get("enough"):
        finding = "maps that draw every picture were found, but these others are nearer by the distance that was named"
        doubts.append(Doubt("not reached", finding, "if specks of noise rule that distance, use symmetric_difference"))
    elif not notes["reached"]:
        which = _numbered("example", missed) if len(missed) < examples else "any example"
        finding = f"the fit did not reach the picture of {which}, so the maps may be wrong"
        doubts.append(Doubt("not reached", finding, "check the terms and the arities, or try another seed"))
    if len(missed) < examples:  # what wrong maps leave open says nothing
        for entry in notes["open"]:
            if operators is None or entry["operator"] in operators:
                finding, remedy = _WHY_OPEN[entry["why"]]
                subject = f"{_numbered('map', entry['maps'])} of {entry['operator']}"
                doubts.append(Doubt("open maps", f"{subject} {finding}", remedy))
    if missed and notes.get("dark_border"):
        doubts.append(Doubt("inverted", "the images seem to be light on dark", "invert them"))
    return doubts


def _numbered(noun: str, numbers: list[int]) -> str:
    return f"{noun if len(numbers) == 1 else noun + 's'} {listing(numbers, 16)}"
