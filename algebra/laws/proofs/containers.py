"""Stand-ins for strings and for sets, of any size. They have the operations that need no loop over the items."""

from __future__ import annotations

import operator
from typing import Self

import z3

from algebra.laws.proofs.integers import Integer
from algebra.laws.proofs.numbers import Relation
from algebra.laws.proofs.paths import Path, Unsupported, refuse
from algebra.laws.proofs.stand_ins import StandIn, real_type
from algebra.typing import Value

_LAST_CHARACTER = 0xFFFF  # z3 has fewer characters than Python, so constants must leave it room above them


class String(StandIn):
    __slots__ = ()
    stands_for = str

    @classmethod
    def of(cls, path: Path, value: object) -> String:
        if isinstance(value, String):
            return value
        if not isinstance(value, str) or any(ord(letter) > _LAST_CHARACTER for letter in value):
            raise Unsupported
        return cls(path, z3.StringVal("".join(f"\\u{{{ord(letter):x}}}" for letter in value), path.context))

    def _formula(self, other: object) -> z3.ExprRef:
        return self.of(self.path, other).formula

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        if not isinstance(other, str | String):
            return NotImplemented
        return self.path.decide(self.formula == self._formula(other))

    __hash__ = refuse

    def _ordered(self, relation: Relation, other: object) -> bool:
        """Strings are taken to be in some linear order with "" first. What holds for all such holds for Python's."""
        context = self.path.context
        rank = z3.Function("rank", z3.StringSort(context), z3.RealSort(context))
        a, b, empty = self.formula, self._formula(other), self._formula("")
        self.path.assume(z3.And((rank(a) == rank(b)) == (a == b), rank(empty) <= rank(a), rank(empty) <= rank(b)))
        return self.path.decide(relation(rank(a), rank(b)))

    def __lt__(self, other: object) -> bool:
        return self._ordered(operator.lt, other)

    def __le__(self, other: object) -> bool:
        return self._ordered(operator.le, other)

    def __gt__(self, other: object) -> bool:
        return self._ordered(operator.gt, other)

    def __ge__(self, other: object) -> bool:
        return self._ordered(operator.ge, other)

    def __bool__(self) -> bool:  # type: ignore[override]
        return self != ""

    def __add__(self, other: object) -> String:
        return String(self.path, z3.Concat(self.formula, self._formula(other)))

    def __radd__(self, other: object) -> String:
        return self.of(self.path, other) + self

    def __contains__(self, other: object) -> bool:
        return self.path.decide(z3.Contains(self.formula, self._formula(other)))

    def __getitem__(self, where: object) -> String:
        if type(where) is not slice or where.step is not None:
            raise Unsupported
        length = z3.Length(self.formula)
        start = z3.IntVal(0, self.path.context) if where.start is None else self._place(where.start)
        stop = length if where.stop is None else self._place(where.stop)
        return String(self.path, z3.SubString(self.formula, start, stop - start))  # empty if stop is not past start

    def _place(self, index: object) -> z3.ExprRef:
        if real_type(index) is not int or self.path.encoding.bits:
            raise Unsupported
        place, length = Integer.of(self.path, index).formula, z3.Length(self.formula)
        return z3.If(place >= 0, place, z3.If(place + length >= 0, place + length, 0))

    def length(self) -> Integer:
        return refuse() if self.path.encoding.bits else Integer(self.path, z3.Length(self.formula))

    def startswith(self, prefix: object) -> bool:
        return self.path.decide(z3.PrefixOf(self._formula(prefix), self.formula))

    def endswith(self, suffix: object) -> bool:
        return self.path.decide(z3.SuffixOf(self._formula(suffix), self.formula))

    def removeprefix(self, prefix: object) -> String:
        return self[self.of(self.path, prefix).length() :] if self.startswith(prefix) else self

    def removesuffix(self, suffix: object) -> String:
        return self[: self.length().sub(self.of(self.path, suffix).length())] if self.endswith(suffix) else self


class AnySet(StandIn):
    """A set of integers or of strings. z3 allows infinite ones too, so a proof covers more than is needed."""

    __slots__ = ()

    def _item(self, item: object) -> z3.ExprRef:
        of_strings = self.formula.domain() == z3.StringSort(self.path.context)
        if real_type(item) is not (str if of_strings else int) or self.path.encoding.bits:
            raise Unsupported
        return (String if of_strings else Integer).of(self.path, item).formula

    def _formula(self, other: Value) -> z3.ExprRef:
        if isinstance(other, AnySet) and other.formula.sort() == self.formula.sort():
            return other.formula
        if type(other) not in (set, frozenset):
            raise Unsupported
        formula = z3.EmptySet(self.formula.domain())
        for item in sorted(other, key=repr):
            formula = z3.SetAdd(formula, self._item(item))
        return formula

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return self.path.decide(self.formula == self._formula(other))

    def __bool__(self) -> bool:  # type: ignore[override]
        return self != frozenset()

    def __contains__(self, item: object) -> bool:
        return self.path.decide(z3.IsMember(self._item(item), self.formula))

    def __or__(self, other: object) -> Self:
        return type(self)(self.path, z3.SetUnion(self.formula, self._formula(other)))

    def __and__(self, other: object) -> Self:
        return type(self)(self.path, z3.SetIntersect(self.formula, self._formula(other)))

    def __sub__(self, other: object) -> Self:
        return type(self)(self.path, z3.SetDifference(self.formula, self._formula(other)))

    def __xor__(self, other: object) -> Self:
        return (self | other) - (self & other)

    def _frozen(self, other: object) -> FrozenSet:
        """A left operand. A plain `set` is refused, since `|=` would have to change it in place."""
        return FrozenSet(self.path, self._formula(other)) if type(other) is frozenset else refuse()

    def __ror__(self, other: object) -> FrozenSet:
        return self._frozen(other) | self

    def __rand__(self, other: object) -> FrozenSet:
        return self._frozen(other) & self

    def __rsub__(self, other: object) -> FrozenSet:
        return self._frozen(other) - self

    def __le__(self, other: object) -> bool:
        return self.path.decide(z3.IsSubset(self.formula, self._formula(other)))

    def __ge__(self, other: object) -> bool:
        return self.path.decide(z3.IsSubset(self._formula(other), self.formula))

    def __lt__(self, other: object) -> bool:
        return self <= other and self != other

    def __gt__(self, other: object) -> bool:
        return self >= other and self != other

    def isdisjoint(self, other: object) -> bool:
        return not self & other

    def copy(self) -> Self:
        return type(self)(self.path, self.formula)

    __copy__ = copy
    union, intersection, difference, symmetric_difference = __or__, __and__, __sub__, __xor__
    issubset, issuperset = __le__, __ge__


class FrozenSet(AnySet):
    __slots__ = ()
    stands_for = frozenset
    __hash__ = refuse


class MutableSet(AnySet):
    __slots__ = ()
    stands_for = set

    def _become(self, other: AnySet) -> MutableSet:
        self.formula = other.formula
        return self

    def __ior__(self, other: object) -> MutableSet:
        return self._become(self | other)

    def __iand__(self, other: object) -> MutableSet:
        return self._become(self & other)

    def __isub__(self, other: object) -> MutableSet:
        return self._become(self - other)

    def __ixor__(self, other: object) -> MutableSet:
        return self._become(self ^ other)

    def update(self, other: object) -> None:
        self._become(self | other)

    def add(self, item: object) -> None:
        self.formula = z3.SetAdd(self.formula, self._item(item))

    def discard(self, item: object) -> None:
        self.formula = z3.SetDel(self.formula, self._item(item))
