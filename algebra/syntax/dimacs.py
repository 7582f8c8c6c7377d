"""Formulas in conjunctive normal form, and the DIMACS files that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from algebra.errors import InputError, ParseError, SortError, brief
from algebra.syntax.sequences import all_of, any_of, index
from algebra.syntax.sorts import Seq, Truth
from algebra.syntax.symbols import list_of
from algebra.syntax.terms import Term
from algebra.typing import PathLike


@dataclass(frozen=True)
class CNF:
    """A conjunction of clauses. Call it on a sequence of truth values to get its term.

    Args:
        variables: How many there are.
        clauses: Each lists its literals: `3` for the third variable, which is `flags[2]`, and `-3` for its negation.

    >>> from algebra import Algebra, Bool, Lifted, Var
    >>> cnf = CNF(3, [[1, -2], [2, 3]])
    >>> Lifted(Algebra(), cnf(Var("flags", Seq(Bool, 3)))).count([True])
    [4]
    """

    variables: int
    clauses: Sequence[Sequence[int]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "clauses", tuple(map(tuple, self.clauses)))
        for number, clause in enumerate(self.clauses, start=1):
            for literal in clause:
                if not hasattr(literal, "__index__") or not 0 < abs(literal) <= self.variables:
                    raise InputError(f"clause {number}: {_no_literal(literal, self.variables)}")

    def __call__(self, flags: Term | Sequence[Term]) -> Term:
        """The term that is true when `flags`, a `Seq` term or a list of terms, satisfies every clause."""
        flags = flags if isinstance(flags, Term) else list_of(list(flags))
        if not flags.sort.fits(Seq(Truth)) or getattr(flags.sort, "length", None) != self.variables:
            raise SortError(f"the formula needs a Seq(Bool, {self.variables}), but {flags!r} has sort {flags.sort}")

        def literal(number: int) -> Term:
            return index(flags, int(number) - 1) if number > 0 else ~index(flags, -int(number) - 1)

        return all_of([any_of([literal(number) for number in clause]) for clause in self.clauses])

    def __repr__(self) -> str:
        return f"CNF of {len(self.clauses):,} clauses over {self.variables:,} variables"


def read_dimacs(path: PathLike) -> CNF:
    """The formula in a DIMACS file: the header `p cnf VARIABLES CLAUSES`, then clauses that each end with 0.

    A malformed clause is named by its line. A wrong number of clauses in the header is an error too, since that is how
    a lost 0 or a truncated file shows.

    Args:
        path: The file. Lines that begin with `c` are comments, and a line `%` ends it.

    >>> _ = Path("rules.cnf").write_text("p cnf 3 2\\n1 -2 0\\n2 3 0\\n")
    >>> read_dimacs("rules.cnf").clauses
    ((1, -2), (2, 3))
    """
    try:
        return _parsed(Path(path).read_text("utf-8-sig", errors="replace"))  # only a comment may hold other bytes
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ParseError as error:
        raise ParseError(f"{path}, {error}") from None


def _parsed(text: str) -> CNF:
    lines = _lines(text)
    header_line, header = next(lines, (1, []))
    if header[:2] != ["p", "cnf"] or len(header) != 4 or not all(map(_is_number, header[2:])):
        found = brief(" ".join(header))
        raise ParseError(f"line {header_line}: expected the header `p cnf VARIABLES CLAUSES` in UTF-8, not {found}")
    variables, announced = int(header[2]), int(header[3])
    clauses: list[list[int]] = [[]]
    for line, words in lines:
        for word in words:
            if not _is_number(word.removeprefix("-")) or abs(int(word)) > variables:
                raise ParseError(f"line {line}: {_no_literal(word, variables)}")
            if int(word):
                clauses[-1].append(int(word))
            else:
                clauses.append([])
        last_line = line
    if clauses.pop():
        raise ParseError(f"line {last_line}: the last clause does not end with 0")
    if len(clauses) != announced:
        raise ParseError(f"line {header_line}: it announces {announced} clauses, but {len(clauses)} end with 0")
    return CNF(variables, clauses)


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is no comment."""
    for number, line in enumerate(text.lower().split("\n"), start=1):
        words = line.split()
        if words == ["%"]:
            return
        if words and not words[0].startswith("c"):
            yield number, words


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 20


def _no_literal(value: object, variables: int) -> str:
    return f"{brief(value)} is no literal; write a number from 1 to {variables}, with a minus sign for its negation"
