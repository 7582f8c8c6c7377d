"""The values over which a law's variables range, and where they come from."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from algebra.arrays.columns import Column, as_column, items, take
from algebra.arrays.keys import value_key
from algebra.arrays.operators import Operator
from algebra.errors import InputError, SortError, brief
from algebra.laws.law import Law, with_definitions
from algebra.laws.values.annotations import Reader, is_type, name_of, says_nothing
from algebra.laws.values.kinds import Choices, Collection, Kind, Record, between
from algebra.laws.values.signatures import Hint, signature_of
from algebra.semantics.algebra import Algebra
from algebra.semantics.examples import Data, Example, parts
from algebra.syntax.sorts import MAX_SORT_SIZE, Seq, Sort, Truth
from algebra.syntax.terms import Apply, Const, Quantified, Term, Var
from algebra.typing import ColumnLike, Value

_FROM_EXAMPLES = 32  # values of one sort
_ROWS_READ = 1024  # of each column, to find them


class UnknownValues(InputError):
    """Nothing says what a sort holds."""

    sort: Sort


@dataclass(frozen=True, eq=False)
class Domain:
    """The values of a variable: a column that lists them, or else a kind."""

    words: str
    listed: Column | None = None
    described: Kind | None = None
    whole: bool = False  # the listed values are the sort's carrier
    inferred: bool = False  # we chose the type or a part of it, so an operator that refuses it is not at fault

    @functools.cached_property
    def kind(self) -> Kind:
        return self.described or Choices(items(self.column))

    def described_for(self, sort: Sort) -> str:
        """In words, as the values of this sort. A sort that is named after its class needs that name only once."""
        return sort.name if sort.name == str(self) else f"{sort}: {self}"

    @property
    def column(self) -> Column:
        """The values of a domain that lists them."""
        assert self.listed is not None
        return self.listed

    def __str__(self) -> str:
        return self.words


def domain_of(sort: Sort, said: Value = None) -> Domain:
    """What a user `said` that a sort holds, or else what the sort itself says."""
    if said is None and isinstance(sort, Seq):
        return _sequences(sort, domain_of(sort.element))
    if said is None and sort.finite:
        return dataclasses.replace(_listed(sort.carrier), whole=True)
    if said is None:
        said = next((wider.type for wider in sort.lineage() if wider.type is not None), None)
    if said is None and not sort.fits(Truth):
        error = UnknownValues(
            f"nothing says what the sort {sort} holds; annotate the operators, declare it as in "
            f"Sort({sort.name!r}, type=int), or pass values=int (or another type, a list, or laws.between(low, high))"
        )
        error.sort = sort
        raise error
    if isinstance(said, Domain):
        return said
    if sort.fits(Truth) and (said is None or said is int or said is float or said is Fraction):
        number = said or float
        said = between(number(0), number(1))
    if isinstance(said, range) and said.step == 1 and said.stop - said.start > MAX_SORT_SIZE:
        said = between(said.start, said.stop - 1)
    if is_type(said):
        reader = Reader()
        return Domain(name_of(said), described=reader.read(said), inferred=reader.filled_in)
    is_collection = hasattr(said, "__len__") and not isinstance(said, str | Mapping) and getattr(said, "ndim", 1) > 0
    if not is_collection or not len(said):
        raise InputError(
            f"the values of {sort} are a non-empty list, a type, laws.between(...) or a strategy, not {brief(said)}"
        )
    domain = _listed(said)
    if sort.finite:
        for value in items(domain.column):
            sort.position(value)
    return domain


def domains(
    algebra: Algebra, subterms: Sequence[Term], values: object, context: Sequence[Term] = ()
) -> dict[Var, Domain]:
    """The domain of each variable among the subterms.

    `values` is a dict by sort or variable, or one entry for every sort that is not finite. What it leaves out comes
    from the sort, the annotations or the constants, in that order. `context` has the subterms of the other laws that
    are checked with this one, whose constants count too.
    """
    if isinstance(values, Mapping) and not all(isinstance(key, Sort | Var) for key in values):
        raise InputError(f"`values` is a dict whose keys are sorts or variables, not {brief(values)}")
    found: dict[Var, Domain] = {}
    shared: dict[Sort | Var, Domain] = {}
    for variable in dict.fromkeys(t.variable if isinstance(t, Quantified) else t for t in subterms):
        if not isinstance(variable, Var):
            continue
        sort = variable.sort
        if isinstance(values, Mapping):
            key = next((key for key in (variable, *([sort] if sort.finite else sort.lineage())) if key in values), sort)
            said = values.get(key)
        else:
            key, said = sort, None if sort.finite else values
        if key not in shared:
            if said is None and isinstance(sort, Seq) and isinstance(values, Mapping) and sort.element in values:
                said = _sequences(sort, domain_of(sort.element, values[sort.element]))
            evident = _evident(algebra, sort, subterms, context) if said is None else None
            shared[key] = evident or domain_of(sort, said)
        found[variable] = shared[key]
    for term in subterms:
        if isinstance(term, Quantified) and found[term.variable].listed is None:
            raise SortError(f"{term.quantifier} {term.variable} needs a finite sort, or a list in `values`")
    return found


def values_in_examples(algebra: Algebra, laws: Sequence[Law], examples: Data) -> dict[Sort, Domain]:
    """The `values` for the laws of a fit: a sort of which nothing else is known holds what the examples show."""
    found, subterms = {}, [term for law in laws for term in law.subterms]
    algebra = with_definitions(algebra, laws)
    for sort in dict.fromkeys(term.sort for term in subterms if isinstance(term, Var) and not term.sort.finite):
        try:
            found[sort] = _evident(algebra, sort, subterms, ()) or domain_of(sort)
        except UnknownValues:
            shown = list({value_key(value): value for value in _shown(sort, examples)}.values())
            if shown:  # or else a candidate's annotations may yet say
                spread = np.linspace(0, len(shown) - 1, min(len(shown), _FROM_EXAMPLES)).astype(int)
                found[sort] = _listed([shown[place] for place in spread])
    return found


def operators_in(algebra: Algebra, subterms: Iterable[Term]) -> list[Operator]:
    return list(dict.fromkeys(algebra.operator(term) for term in subterms if isinstance(term, Apply)))


def _listed(values: ColumnLike) -> Domain:
    column = as_column(values)
    return Domain("1 value" if len(column) == 1 else f"{len(column):,} values", column)


def _sequences(sort: Seq, element: Domain) -> Domain:
    kind = Collection(list, element.kind) if sort.length is None else Record(list, (element.kind,) * sort.length)
    return Domain(f"lists of {element}", described=kind, inferred=element.inferred)


def _lists_elements(sort: Sort) -> bool:
    """Whether a sort of sequences says more than an annotation such as `list[int]` can."""
    return isinstance(sort, Seq) and (sort.length is not None or sort.element.finite or sort.element.type is not None)


def _shown(sort: Sort, examples: Data) -> Iterator[Value]:
    """The values of this sort, or of a narrower one, that the examples hold."""
    terms: dict[Term, None] = {}
    if examples:
        for part in parts(examples):
            terms[part.term] = None
            pinned = [given for variable, given in part.pin.items() if variable.sort.fits(sort)]
            objects: list[Value] = [given for narrower, given in part.objects.items() if narrower.fits(sort)]
            if isinstance(part, Example):
                yield from pinned
                yield from (value for given in objects for value in given)
            else:
                for column in (*pinned, *(given.pool for given in objects)):
                    yield from items(take(column, np.arange(0, len(column), len(column) // _ROWS_READ + 1)))
    subterms = [subterm for term in terms for subterm in term.subterms() if subterm.sort.fits(sort)]
    yield from (subterm.value for subterm in subterms if isinstance(subterm, Const))
    for narrower in dict.fromkeys(subterm.sort for subterm in subterms if subterm.sort.finite):
        yield from narrower.carrier[:_ROWS_READ]


def _evident(algebra: Algebra, sort: Sort, subterms: Sequence[Term], context: Sequence[Term]) -> Domain | None:
    """What annotations or constants show of a sort that says nothing itself."""
    if sort.finite or sort.fits(Truth) or any(wider.type is not None for wider in sort.lineage()):
        return None
    used = {term.symbol for term in subterms if isinstance(term, Apply)}
    known = list(algebra.operators.values())
    for wider in sort.lineage():
        for operators in ([op for op in known if op.symbol in used], known):
            if not _lists_elements(sort) and (hint := _annotated(wider, operators)) is not None:
                return domain_of(sort, hint)
    if isinstance(sort, Seq):
        element = _evident(algebra, sort.element, subterms, context)
        return element and _sequences(sort, element)
    hint = _of_constants(algebra, sort, [*subterms, *context])
    if hint is None:
        return None
    domain = domain_of(sort, hint)
    return dataclasses.replace(domain, words=f"{domain}, as its constants are", inferred=True)


def _annotated(sort: Sort, operators: Sequence[Operator]) -> Hint:
    """The type that all the operators take for this sort; failing that, the one that they return."""
    taken: dict[str, Hint] = {}
    returned: dict[str, Hint] = {}
    for op in operators:
        if op.batched:  # its annotations describe columns
            continue
        arguments, result = signature_of(op.function)
        for position, (declared, hint) in enumerate(zip(op.symbol.arguments, arguments, strict=False), 1):
            if declared == sort and not says_nothing(hint):
                taken[f"argument {position} of {op.symbol.name}"] = hint
        if op.symbol.result == sort and not says_nothing(result) and result is not type(None):
            returned[f"the result of {op.symbol.name}"] = result
    hints = taken or returned
    readable = {place: hint for place, hint in hints.items() if not isinstance(hint, str)}
    if hints and not readable:
        place, hint = next(iter(hints.items()))
        raise InputError(f"{place} is annotated {hint!r}, which cannot be looked up; pass the type as values=...")
    for hint in readable.values():
        if all(_within(hint, other) for other in readable.values()):
            return hint
    if readable:
        said = ", ".join(f"{place} has {name_of(hint)}" for place, hint in readable.items())
        raise InputError(f"the annotations disagree on the sort {sort} ({said}); say what it holds with values=...")
    return None


def _within(narrow: Hint, wide: Hint) -> bool:
    """Whether a function annotated with `wide` takes every value of `narrow`."""
    if narrow == wide or (narrow, wide) in ((int, float), (int, complex), (float, complex)):
        return True
    if typing.get_origin(narrow) is typing.Annotated:
        return _within(typing.get_args(narrow)[0], wide)
    if typing.get_origin(wide) in (typing.Union, type(int | str)):
        return any(_within(narrow, option) for option in typing.get_args(wide))
    origin = typing.get_origin(narrow) or narrow
    if typing.get_args(wide) not in ((), typing.get_args(narrow)):
        return False
    wide = typing.get_origin(wide) or wide
    return isinstance(origin, type) and isinstance(wide, type) and wide in origin.__mro__


def _of_constants(algebra: Algebra, sort: Sort, subterms: Sequence[Term]) -> Hint:
    """The type of the sort's constants. An infinity or None may stand beside any type, and so shows none."""
    constants = [term.value for term in subterms if isinstance(term, Const) and term.sort == sort]
    for op in algebra.operators.values():
        if not op.symbol.arity and op.symbol.result == sort:
            constants.append(op())
    telling = [c for c in constants if c is not None and not (isinstance(c, float) and math.isinf(c))]
    hints = list(dict.fromkeys(map(_type_of, telling)))
    if len(hints) > 1 and int in hints:  # a whole number may be written for any kind of number
        hints.remove(int)
    if len(hints) != 1 or hints[0] is np.ndarray:
        return None
    return operator.or_(hints[0], None) if any(constant is None for constant in constants) else hints[0]


def _type_of(constant: object) -> Hint:
    if type(constant) is tuple and constant:
        return tuple[tuple(map(_type_of, constant))]  # type: ignore[misc]
    return type(constant)
