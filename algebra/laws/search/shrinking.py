"""Making a counterexample small."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

from algebra.laws.search.atoms import Atoms
from algebra.laws.values.kinds import Choices, Collection, Kind, Numbers, Record, Refused, Text, Union
from algebra.typing import Value

_MAX_ATTEMPTS = 2000


def shrink(
    case: Sequence[Value], kinds: Sequence[Kind], atoms: Atoms, breaks: Callable[[Sequence[Value]], bool]
) -> None:
    """Call `breaks` on simpler cases, and go on from each one for which it is true."""
    whole, attempts = Record(tuple, tuple(kinds)), iter(range(_MAX_ATTEMPTS))
    smallest: Value = tuple(case)
    while smallest is not None:
        candidates = zip(_simpler(smallest, whole, atoms), attempts, strict=False)
        smallest = next((candidate for candidate, _ in candidates if breaks(candidate)), None)


def _simpler(value: Value, kind: Kind, atoms: Atoms) -> Iterator[Value]:
    """Values of the kind that differ from this one in one place, and are simpler there."""
    match kind:
        case Union(options):
            for option in options:
                yield from _simpler(value, option, atoms)
        case Numbers() if type(value) is kind.type:
            yield from _simpler_numbers(value, kind, atoms)
        case Text() if type(value) is kind.type:
            yield from _shorter(value)
            plain = atoms.of(kind)[1]
            yield from (value[:n] + plain + value[n + 1 :] for n in range(len(value)) if value[n : n + 1] != plain)
        case Choices(values) if any(value is option for option in values[:64]):
            yield from itertools.takewhile(lambda option: option is not value, values)
        case Record() if (parts := _arguments(value, kind)) is not None:
            yield from _built(kind, _one_simpler(parts, kind.fields, atoms))
        case Collection() if type(value) is kind.type:
            items = list(value.items() if kind.is_mapping else value)
            yield from _built(kind, _shorter(items))
            yield from _built(kind, _one_simpler(items, [kind.item] * len(items), atoms))


def _simpler_numbers(value: Value, kind: Numbers, atoms: Atoms) -> Iterator[Value]:
    first = atoms.of(kind)[:4]
    yield from itertools.takewhile(lambda atom: atom != value, first)
    if value in first:
        return
    if kind.type is int:
        gap, sign = abs(value - first[0]), 1 if value > first[0] else -1
        yield from (value - sign * (gap >> halvings) for halvings in range(1, gap.bit_length()))
    else:
        rounded = (round(value, places) for places in (0, 1, 2, 4, 8))
        yield from (number for number in rounded if len(str(number)) < len(str(value)) and number in kind)


def _shorter(items: Value) -> Iterator[Value]:
    for size in dict.fromkeys(size for size in (len(items), len(items) // 2, 2, 1) if size):
        yield from (items[:start] + items[start + size :] for start in range(0, len(items), size))


def _one_simpler(parts: Sequence[Value], kinds: Sequence[Kind], atoms: Atoms) -> Iterator[list[Value]]:
    for place, (part, kind) in enumerate(zip(parts, kinds, strict=True)):
        yield from ([*parts[:place], simpler, *parts[place + 1 :]] for simpler in _simpler(part, kind, atoms))


def _built(kind: Record | Collection, contents: Iterator[Sequence[Value]]) -> Iterator[Value]:
    for parts in contents:
        with contextlib.suppress(Refused):
            yield kind.build(parts)


def _arguments(value: Value, kind: Record) -> list[Value] | None:
    """What the value was built from, if that can be told."""
    if type(value) is not kind.type:
        return None
    if isinstance(value, tuple | list):
        return list(value) if len(value) == len(kind.fields) else None
    if dataclasses.is_dataclass(value) and all(hasattr(value, name) for name in kind.names):
        return [getattr(value, name) for name in kind.names]
    return None
