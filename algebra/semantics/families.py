"""What every family of candidates for a hole has in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

from algebra.errors import InputError
from algebra.syntax.symbols import Symbol
from algebra.typing import Filling, Stored

if TYPE_CHECKING:
    from algebra.semantics.algebra import Algebra


class Family:
    """The candidates for one hole, or for several if the same object is given to each.

    A subclass has the methods of at least one of the protocols `Listable`, `Solver` and `Differentiable`. With `store`
    and `restore` its results can be saved.

    Attributes:
        partial: Whether a candidate may raise on the data. Such a candidate is then skipped.
        rescale: Whether a start on standardised data competes with the module that `relax` gives.
        split: Whether that module, if it leaves a label unused, tries to split a class in two.
        exclusive: Groups of its holes, by name, of which exactly one holds.
        fit_options: The keywords of `Task.fit` that its solver reads from `problem.training`.

    >>> class Multiples(Family):
    ...     def candidates(self, algebra, holes):
    ...         return ({holes[0].name: factor.__mul__} for factor in range(10))
    """

    partial = rescale = split = False
    exclusive: Sequence[Sequence[str]] = ()
    fit_options: ClassVar[frozenset[str]] = frozenset()

    def check(self, hole: Symbol) -> None:
        """Raise an InputError if this family cannot fill `hole`."""

    def fingerprint(self) -> object:
        """The values that tell this family from another of its class. A checkpoint is refused if they have changed."""
        return vars(self)

    def store(self, filling: Filling) -> Stored:
        """A member as what JSON can hold, with named arrays."""
        raise InputError(f"{type(self).__name__} defines no `store`, so its result cannot be saved")

    def restore(self, algebra: Algebra, holes: Sequence[Symbol], stored: Stored) -> Filling:
        """The member that `store` wrote."""
        raise InputError(f"{type(self).__name__} defines no `restore`, so its result cannot be loaded")

    def describe(self, filling: Filling) -> str:
        """A few words on a member of this family."""
        return ", ".join(getattr(function, "__name__", None) or str(function) for function in filling.values())

    def __repr__(self) -> str:
        return type(self).__name__


@runtime_checkable
class Listable(Protocol):
    """A family whose candidates can be tried one by one.

    >>> from algebra import Choice
    >>> isinstance(Choice({"abs": abs}), Listable)
    True
    """

    def candidates(self, algebra: Algebra, holes: Sequence[Symbol]) -> Iterator[Filling]:
        """Yield each candidate as a dict of functions by hole name."""
