"""Random cases whose parts are equal, or nearly so, far more often than chance would have it."""

import contextlib
import math
import random
import sys
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from algebra.laws.search.atoms import Atoms
from algebra.laws.values.kinds import DECIMAL_PLACES, Choices, Collection, Kind, Numbers, Record, Refused, Text, Union
from algebra.typing import Value

_ATTEMPTS = 20  # to satisfy a constructor
_REFILLS = 12
_LONGEST = 300  # of a string or a collection whose length a constant suggests
_LENGTHS = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8)


class Collisions:
    """Draws cases. Within a case, a part is often a repeat of an earlier one, or derived from it."""

    def __init__(self, atoms: Atoms, seed: int) -> None:
        self.atoms, self.random = atoms, random.Random(seed)
        self._lengths = [n for n in atoms.numbers if type(n) is int and 2 < n <= _LONGEST] or [16]
        self._mentioned: dict[Kind, list[Value]] = {}
        self._earlier: dict[Kind, list[Value]] = defaultdict(list)
        self._repeats = 0.0
        self._has_long_collection = False

    def case(self, kinds: Sequence[Kind]) -> list[Value]:
        """A value of each kind. Raises `Refused` if a constructor accepts nothing that it is offered."""
        self._earlier.clear()
        self._repeats, self._has_long_collection = self.random.choice((0, 0.2, 0.4, 0.6)), False
        return [self._value(kind) for kind in kinds]

    def _value(self, kind: Kind) -> Value:
        earlier = self._earlier[kind]
        is_leaf = not isinstance(kind, Record | Collection | Union)
        if earlier and self.random.random() < (self._repeats if is_leaf else self._repeats / 4):
            return self.random.choice(earlier)
        earlier.append(value := self._fresh(kind))
        return value

    def _fresh(self, kind: Kind) -> Value:
        match kind:
            case Numbers():
                return self._number(kind)
            case Text():
                return self._text(kind)
            case Union(options):
                return self._value(self.random.choice(options))
            case Record(fields=fields):
                for _ in range(_ATTEMPTS):
                    with contextlib.suppress(Refused):
                        return kind.build([self._value(field) for field in fields])
                return kind.build([self._fresh(field) for field in fields])
            case Collection():
                return self._collection(kind)
            case Choices(values) if self.random.random() < 0.6:
                return self.random.choice(self._constants(kind) if self.random.random() < 0.5 else values)
        return self.random.choice(self.atoms.of(kind))

    def _collection(self, kind: Collection) -> Value:
        """A long set or dict is filled up, since repeats would keep it below the length that a constant suggests."""
        length = self._length()
        items = [self._value(kind.item) for _ in range(length)]
        for _ in range(_REFILLS if length > max(_LENGTHS) else 0):
            items += [self._fresh(kind.item) for _ in range(length - len(kind.build(items)))]
        return kind.build(items)

    def _constants(self, leaf: Numbers | Choices) -> list[Value]:
        if leaf not in self._mentioned:
            self._mentioned[leaf] = self.atoms.mentioned(leaf) or list(self.atoms.of(leaf))
        return self._mentioned[leaf]

    def _length(self) -> int:
        if self._has_long_collection or self.random.random() > 0.04:
            return self.random.choice(_LENGTHS)
        self._has_long_collection = True
        return self.random.choice(self._lengths) + self.random.choice((-1, 0, 1, 2))

    def _number(self, kind: Numbers) -> Value:
        choice, roll, atoms = self.random.choice, self.random.random(), self.atoms.of(kind)
        if roll < 0.2:
            return choice(atoms[:6])
        if roll < 0.35:
            return choice(self._constants(kind))
        if roll < 0.5:
            return choice(atoms)
        try:
            number = self._derived(kind) if roll < 0.7 else self._spread(kind.drawn)
        except (ArithmeticError, ValueError):
            return choice(atoms)
        return number if number in kind.drawn else choice(atoms)

    def _derived(self, kind: Numbers) -> Value:
        """A number at a telling distance from an earlier one, or in a telling ratio to it."""
        choice = self.random.choice
        base, constant = choice(self._earlier[kind] or self._constants(kind)), choice(self._constants(kind))
        if kind.type is float and self.random.random() < 0.3:
            return base + choice((1, -1)) * choice((abs(base), 1.0)) * 10.0 ** -self.random.randint(1, 16)
        derived = [base, -base, base + constant, base - constant, constant - base]
        if kind.type is int:
            derived += [base * constant, constant // (base or 1), base ^ constant]
        return choice(derived) + choice((0, 0, 1, -1))

    def _spread(self, kind: Numbers) -> Value:
        """A number from anywhere between the bounds, or of any order of magnitude."""
        rng = self.random
        if kind.low is not None and kind.high is not None and rng.random() < 0.5:
            if kind.type is int:
                return rng.randint(kind.low, kind.high)
            if kind.type is Decimal:
                return round(kind.low + (kind.high - kind.low) * Decimal(rng.random()), rng.randint(0, DECIMAL_PLACES))
            share = rng.random() if kind.type is float else Fraction(rng.randint(0, 360), 360)
            low, high = max(kind.low, -sys.float_info.max), min(kind.high, sys.float_info.max)
            return low * (1 - share) + high * share
        whole = rng.choice((1, -1)) * rng.getrandbits(rng.choice((3, 4, 7, 10, rng.randint(1, 70))))
        if kind.type is float:
            return rng.choice((whole / 4, whole / 100, math.ldexp(rng.uniform(-1, 1), rng.randint(-40, 40))))
        if kind.type is Decimal:
            return Decimal(whole).scaleb(-rng.randint(0, DECIMAL_PLACES))
        number = whole if kind.type is int else Fraction(whole, rng.randint(1, 12))
        return number if number in kind else (kind.high - abs(number) if kind.low is None else kind.low + abs(number))

    def _text(self, kind: Text) -> Value:
        choice, roll, earlier = self.random.choice, self.random.random(), self._earlier[kind]
        suggested, usual = self.atoms.pieces(kind)
        if roll < 0.25:
            return choice(self.atoms.of(kind)[:6])
        if roll < 0.4 and earlier:
            base, piece = choice(earlier), choice(choice((suggested, usual)))
            return choice((base.swapcase(), base + piece, piece + base, base[:-1], base[1:], base[::-1]))
        alphabet = [choice(choice((suggested, suggested, usual[:4], usual))) for _ in range(self.random.randint(1, 4))]
        pieces = [choice(alphabet) for _ in range(choice((1, 1, 2, 2, 3, 4, 6)))]
        if roll > 0.85:
            pieces[self.random.randrange(len(pieces))] *= choice(self._lengths) + choice((-2, -1, 0, 1))
        return kind.type().join(pieces)
