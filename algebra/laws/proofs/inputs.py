"""A stand-in for any value of a kind, with the way back from a solver's model to a real value."""

import math
import operator
import re
import struct
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import z3

from algebra.laws.proofs.arithmetic import class_for
from algebra.laws.proofs.containers import FrozenSet, MutableSet, String
from algebra.laws.proofs.integers import Bits, Integer
from algebra.laws.proofs.paths import Infeasible, Path, Unsupported
from algebra.laws.proofs.reals import IeeeFloat
from algebra.laws.proofs.sandbox import Sandbox
from algebra.laws.proofs.vetting import raising_code
from algebra.laws.search.atoms import Atoms
from algebra.laws.search.scopes import Scope
from algebra.laws.values.kinds import Choices, Collection, Kind, Numbers, Record, Text, Union
from algebra.typing import Value

OPEN_WIDTH = 96  # of a bit vector that stands for an integer without bounds
_MAX_CHOICES = 64
_MAX_ITEMS = 2  # of a list or a dict


class Input(NamedTuple):
    stand_in: Value
    value_in: Callable[[z3.ModelRef], Value]


class Inputs:
    """Makes the inputs of one path. Where they cannot stand for all values, the path is marked as partial."""

    def __init__(self, path: Path, sandbox: Sandbox, atoms: Atoms) -> None:
        self.path, self.sandbox, self.atoms = path, sandbox, atoms

    def of(self, kind: Kind) -> Input:
        match kind:
            case Numbers() if kind.type in (int, Fraction, float):
                return self._number(kind)
            case Text() if kind.type is str:
                string = z3.String(self.path.name(), self.path.context)
                return Input(String(self.path, string), lambda model: _plain(model.eval(string, True)))
            case Choices(values) if len(values) <= _MAX_CHOICES:
                return self._one_of(values)
            case Choices(values) if (interval := as_interval(values)) is not None:
                return self._number(interval)
            case Union(options):
                return self.of(options[self.path.choose(len(options))])
            case Record():
                return self._record(kind)
            case Collection():
                return self._collection(kind)
        return self._some_of(kind)

    def _one_of(self, values: Sequence[Value]) -> Input:
        value = values[self.path.choose(len(values))]
        return Input(self.sandbox.copy(value), lambda model: value)

    def _some_of(self, kind: Kind) -> Input:
        self.path.partial = True
        values = Scope(self.atoms, 2, 1).values(kind)[:4]
        if not values:
            raise Unsupported
        return self._one_of(values)

    def _number(self, kind: Numbers) -> Input:
        path, name, ends = self.path, self.path.name(), (kind.low, kind.high)
        cls = class_for(path, kind.type)
        path.unbounded |= kind.type is int and None in ends
        if cls is IeeeFloat:
            formula = z3.FP(name, z3.Float64(path.context))
            path.assume(z3.Not(z3.Or(z3.fpIsNaN(formula, path.context), z3.fpIsInf(formula, path.context))))
        elif cls is Bits:
            widths = [OPEN_WIDTH if end is None else end.bit_length() + 1 for end in ends]
            formula = z3.BitVec(name, max(widths), path.context)
        else:
            formula = (z3.Int if cls is Integer else z3.Real)(name, path.context)
        number = IeeeFloat(path, formula, is_finite=True) if cls is IeeeFloat else cls(path, formula)
        only_bitwise = path.only_bitwise and ends in ((None, None), (0, None))  # the sign is a bit like any other
        for end, relation in zip(ends, (operator.ge, operator.le), strict=True):
            if end in (math.inf, -math.inf):
                path.partial = True
            elif end is not None:
                path.assume(number.compare(relation, cls.of(path, end)))
        path.only_bitwise = only_bitwise
        return Input(number, lambda model: kind.type(_plain(model.eval(formula, True))))

    def _record(self, kind: Record) -> Input:
        fields = [self.of(field) for field in kind.fields]
        parts = [field.stand_in for field in fields]
        try:
            named = dict(zip(kind.names, parts, strict=False))
            cls = dict if issubclass(kind.type, dict) and hasattr(kind.type, "__total__") else kind.type
            built = cls(parts) if cls in (tuple, list) else self.sandbox.copy(cls)(**named)
        except Exception as error:
            if raising_code(error) in self.sandbox.codes:  # the constructor would refuse the real values as well
                raise Infeasible from None
            raise Unsupported from None
        return Input(built, lambda model: kind.build([field.value_in(model) for field in fields]))

    def _collection(self, kind: Collection) -> Input:
        item = kind.item
        if kind.type in (set, frozenset):
            is_plain = item == Text(str) or (isinstance(item, Numbers) and item.type is int)
            return self._set(kind) if is_plain and not self.path.encoding.bits else self._some_of(kind)
        self.path.partial = True
        length = self.path.choose(_MAX_ITEMS + 1)
        if kind.is_mapping and isinstance(item, Record):  # a key must be known, to be hashed
            keys = Scope(self.atoms, _MAX_ITEMS, 1).values(item.fields[0])[:length]
            items = [self._record(Record(tuple, (Choices([key]), item.fields[1]))) for key in keys]
        else:
            items = [self.of(item) for _ in range(length)]
        built = kind.build([entry.stand_in for entry in items])
        return Input(built, lambda model: kind.build([entry.value_in(model) for entry in items]))

    def _set(self, kind: Collection) -> Input:
        sort = (z3.StringSort if isinstance(kind.item, Text) else z3.IntSort)(self.path.context)
        formula = z3.Const(self.path.name(), z3.ArraySort(sort, z3.BoolSort(self.path.context)))

        def value_in(model: z3.ModelRef) -> Value:
            """The model's set may be infinite, so only the items that the model mentions are taken."""
            mentioned = [literal for name in model.decls() for literal in _literals(model[name], sort)]
            items = [_plain(item) for item in mentioned if z3.is_true(model.eval(formula[item], True))]
            return kind.type(item for item in items if not isinstance(kind.item, Numbers) or item in kind.item)

        return Input((MutableSet if kind.type is set else FrozenSet)(self.path, formula), value_in)


def as_interval(values: Sequence[Value]) -> Numbers | None:
    """The bounds of a run of consecutive integers, if the values are one."""
    if not all(type(value) is int for value in values) or max(values) - min(values) + 1 != len(set(values)):
        return None
    return Numbers(int, min(values), max(values))


def _literals(formula: z3.ExprRef, sort: z3.SortRef) -> list[z3.ExprRef]:
    if not z3.is_expr(formula):
        return []
    if (z3.is_int_value(formula) or z3.is_string_value(formula)) and formula.sort() == sort:
        return [formula]
    return [literal for child in formula.children() for literal in _literals(child, sort)]


def _plain(literal: z3.ExprRef) -> Value:
    """A value of a model as Python's."""
    literal = z3.simplify(literal)
    if z3.is_string_value(literal):
        return re.sub(r"\\u\{([0-9a-f]+)\}", lambda found: chr(int(found[1], 16)), literal.as_string())
    if z3.is_fp(literal):
        return struct.unpack(">d", z3.simplify(z3.fpToIEEEBV(literal, literal.ctx)).as_long().to_bytes(8))[0]
    if z3.is_bv_value(literal):
        return literal.as_signed_long()
    if z3.is_algebraic_value(literal):
        literal = literal.approx(20)
    if z3.is_int_value(literal):
        return literal.as_long()
    if z3.is_rational_value(literal):
        return literal.as_fraction()
    raise ValueError("the model leaves this value as a formula")
