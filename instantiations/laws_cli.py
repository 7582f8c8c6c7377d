"""`talg laws`: list the laws that an algebra obeys, or check given ones."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from instantiations.common.console import AsJson, Seed, load_object, note

if TYPE_CHECKING:
    from algebra import Algebra, Sort
    from algebra.laws import Verdict
    from algebra.typing import JsonObject

_Texts = list[str] | None


class _Shared(TypedDict):
    """The keywords that `check` and `discover` both take."""

    values: object
    tolerance: float | None
    seconds: float | None


def laws(
    algebra: Annotated[
        str,
        typer.Argument(metavar="FILE.py:NAME", help="An Algebra, a Task or result with one, a class or a function."),
    ],
    check: Annotated[
        _Texts, typer.Option(metavar="LAW", help="Check this law instead, such as 'f[x, y] = f[y, x]'.")
    ] = None,
    values: Annotated[
        _Texts, typer.Option(metavar="SORT=KIND", help="What a sort holds: int, float, fraction, str, or LOW..HIGH.")
    ] = None,
    symbol: Annotated[_Texts, typer.Option(metavar="NAME", help="Look only at this symbol; may be repeated.")] = None,
    size: Annotated[int, typer.Option(min=1, help="The most nodes on one side of a law beyond the catalogue.")] = 5,
    tolerance: Annotated[float | None, typer.Option(help="How much rounding is excused.  [default: 1e-9]")] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="End after this time.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """List the laws that a class, a function or an algebra obeys.

    With --check, test the given laws, and exit with status 1 unless all of them hold.
    """
    import algebra as core

    loaded = load_object(algebra)
    instance = getattr(loaded, "algebra", loaded)
    if callable(instance) and not isinstance(instance, core.Symbol):
        instance = core.laws.algebra_of(instance)
    if not isinstance(instance, core.Algebra):
        raise core.InputError(f"{algebra} is of type {type(loaded).__name__}, not an Algebra, a class or a function")
    options: _Shared = {
        "values": dict(_values(instance, text) for text in values or ()),
        "tolerance": tolerance,
        "seconds": seconds,
    }
    if check:
        verdict = core.laws.check(instance, check, seed=seed, **options)
        verdicts, text = verdict.parts, repr(verdict)
    else:
        found = core.laws.discover(instance, symbol or None, size=size, seed=seed, **options)
        verdicts, text = found.verdicts, repr(found)
        if as_json:
            for verdict in found.undecided:
                note(f"left out: {verdict.law.name}: {verdict.undecided}")
        if instance.holes:
            note(f"left out, as holes: {', '.join(instance.holes)}")
    print(json.dumps({"laws": [_facts(verdict) for verdict in verdicts]}) if as_json else text)
    if not all(verdicts):
        raise typer.Exit(1)


def _facts(verdict: Verdict) -> JsonObject:
    counterexample = verdict.counterexample and repr(verdict.counterexample)
    said = {"law": str(verdict.law), "name": verdict.law.name, "holds": verdict.holds, "how": verdict.how}
    tried = {"cases": verdict.cases, "scope": verdict.scope, "undecided": verdict.undecided}
    return {**said, **tried, "counterexample": counterexample}


def _values(instance: Algebra, text: str) -> tuple[Sort, object]:
    from fractions import Fraction

    import algebra as core

    used = [core.Truth, *(sort for symbol in instance.symbols.values() for sort in symbol.arguments)]
    sorts = {sort.name: sort for sort in used}
    name, _, kind = (part.strip() for part in text.rpartition("="))
    if name not in sorts:
        raise core.InputError(f"--values {text}: write SORT=KIND, where SORT is one of {', '.join(sorts)}")
    kinds = {"int": int, "float": float, "fraction": Fraction, "str": str}
    try:
        if kind.lower() in kinds:
            return sorts[name], kinds[kind.lower()]
        low, high = (json.loads(bound) if bound.strip() else None for bound in kind.split(".."))
        return sorts[name], core.laws.between(low, high)
    except ValueError:
        raise core.InputError(
            f"--values {text}: KIND is {', '.join(kinds)}, or a range such as 0..9 or 0.0..1.0"
        ) from None
