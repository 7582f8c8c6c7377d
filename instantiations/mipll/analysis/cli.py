"""`talg mipll analyze`"""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from instantiations.common.console import AsJson, note, report
from instantiations.mipll.options import Operator, operator_of

if TYPE_CHECKING:
    from algebra.typing import JsonObject, Value
    from instantiations.mipll.analysis.ambiguity import Collision
    from instantiations.mipll.analysis.operators import Analysis

_SHOWN = 3  # witnesses and relabellings in the table
_SHOWN_SIZES = 40
_UNKNOWN = "not worked out"


def analyze(
    operator: Operator = "sum",
    bag_size: Annotated[int, typer.Option(min=1, help="Instances in a bag.")] = 2,
    classes: Annotated[int, typer.Option(min=2, help="Instances have the labels 0 to this number less one.")] = 10,
    bag_error: Annotated[float, typer.Option(min=0, max=1, help="The share of wrong bags, for the difficulty.")] = 0.02,
    as_json: AsJson = False,
) -> None:
    """Say whether an operator's bag labels determine the labels of instances, and which classes are hard."""
    sigma = operator_of(operator)
    from instantiations.mipll.analysis import operators

    found = operators.analyze(sigma, bag_size, classes, bag_error=bag_error)
    for name, reason in found.not_worked_out.items():
        note(f"note: {name} was not worked out: {reason}")
    title = f"{found.operator} on bags of {bag_size}, labels 0 to {classes - 1}"
    report(_for_programs(found) if as_json else _for_people(found), as_json, title)


def _for_programs(found: "Analysis") -> "JsonObject":
    def plain(value: object) -> object:
        fits = isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value))
        return value if fits else str(value)

    def witness(collision: "Collision") -> "JsonObject":
        return {"first": collision.first, "second": collision.second, "value": plain(collision.value)}

    sizes = found.preimage_sizes
    return {
        **{name: value for name, value in vars(found).items() if name != "confusions"},
        "m_witness": found.m_witness and witness(found.m_witness),
        "one_witnesses": found.one_witnesses and [witness(collision) for collision in found.one_witnesses],
        "bag_labels": sizes and len(sizes),
        "preimage_sizes": sizes and {str(value): size for value, size in sizes.items()},
    }


def _for_people(found: "Analysis") -> "JsonObject":
    one = _UNKNOWN
    if found.one_witnesses:
        one = _lines("no", [f"at position {place}, {collision}" for place, collision in enumerate(found.one_witnesses)])
    elif found.one_unambiguous:
        one = f"yes: a change at position {found.one_position} always shows"
    maps = [" ".join(f"{a}->{b}" for a, b in enumerate(images) if a != b) for images in found.relabelling_maps or ()]
    count = f"{_number(found.relabellings)}, counting the identity" if found.relabellings else _UNKNOWN
    difficulty = "  ".join(f"{label}:{error:.2f}" for label, error in enumerate(found.class_difficulty or ()))
    return {
        "M-unambiguous": "yes" if found.m_unambiguous else f"no: {found.m_witness}",
        "1-unambiguous": one,
        "relabellings": _lines(count, maps),
        "bag labels": f"{len(found.preimage_sizes):,}" if found.preimage_sizes else _UNKNOWN,
        "pre-image sizes": _sizes(found.preimage_sizes) if found.preimage_sizes else _UNKNOWN,
        "class difficulty": f"with {found.bag_error * 100:g}% of bags wrong, a class's error can reach\n{difficulty}"
        if difficulty
        else _UNKNOWN,
    }


def _lines(first: str, more: list[str]) -> str:
    return "\n".join([first, *more] if len(more) <= _SHOWN else [first, *more[:_SHOWN], "..."])


def _sizes(sizes: "dict[Value, int]") -> str:
    if len(sizes) <= _SHOWN_SIZES:
        return "  ".join(f"{value}:{_number(size)}" for value, size in sizes.items())
    least, most = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    return f"from {_number(sizes[least])} (label {least}) to {_number(sizes[most])} (label {most})"


def _number(count: int | None) -> str:
    digits = str(count)
    return digits if len(digits) <= 12 else f"{digits[0]}.{digits[1:3]}e{len(digits) - 1}"
