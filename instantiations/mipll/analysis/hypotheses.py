"""The logic of Upreti and Belle: the atoms that a classifier and an operator make true of some bags."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from algebra import Algebra, AlgebraError, Examples, InputError, OperatorError
from algebra.typing import ColumnLike, Value
from instantiations.common.arrays import as_array
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.operators import Operator, function_of, name_of
from instantiations.mipll.template import Template, bag, s

if TYPE_CHECKING:
    from instantiations.mipll.model import Model

Classifier: TypeAlias = "Model | Callable[[np.ndarray], ArrayLike] | ArrayLike"  # or its predicted labels


class Place(NamedTuple):
    """An instance, as its index in `bags.x`."""

    bag: int
    position: int

    def __str__(self) -> str:
        return f"x[{self.bag}, {self.position}]"


@dataclass(frozen=True)
class CP:
    """The classifier gives the instance this label.

    >>> reading = interpret([5], [(2, 3)], "sum")
    >>> print(reading[0].cp[1])
    CP(f, x[0, 1], 3)
    """

    instance: Place
    label: int

    def __str__(self) -> str:
        return f"CP(f, {self.instance}, {self.label})"


@dataclass(frozen=True)
class TP:
    """The operator maps these labels to one of the candidates; or, unless it `holds`, the negation of that.

    >>> reading = interpret([5], [(2, 3)], "sum")
    >>> print(reading[0].tp)
    TP_sum((2, 3), 5)
    """

    operator: str
    labels: tuple[int, ...]
    candidates: tuple[Value, ...]
    holds: bool

    def __str__(self) -> str:
        return f"{'' if self.holds else '¬'}TP_{self.operator}({self.labels}, {_shown(self.candidates)})"


@dataclass(frozen=True)
class OP:
    """The bag was observed with this label, or with these candidates.

    >>> reading = interpret([5], [(2, 3)], "sum")
    >>> print(reading[0].op)
    OP(x[0], 5)
    """

    bag: int
    candidates: tuple[Value, ...]

    def __str__(self) -> str:
        return f"OP(x[{self.bag}], {_shown(self.candidates)})"


def _shown(candidates: tuple[Value, ...]) -> str:
    return repr(candidates[0]) if len(candidates) == 1 else f"{{{', '.join(map(repr, candidates))}}}"


@dataclass(frozen=True)
class Constraint:
    """The atoms of one bag. Its text is its line of the interpretation."""

    op: OP
    cp: tuple[CP, ...]
    tp: TP

    def __str__(self) -> str:
        return " ∧ ".join(map(str, (*self.cp, self.tp)))


@dataclass(frozen=True, eq=False, repr=False)
class Interpretation(Sequence[Constraint]):
    """A hypothesis's `Constraint` for each bag, made when asked for. Its text is their conjunction.

    >>> interpret([5, 9], [(2, 3), (1, 1)], "sum")
    Interpretation(sum: 1 of 2 bags, gap 0)
    """

    operator: str
    bags: Bags
    labels: np.ndarray  # [N, M] as predicted, and -1 past a bag's length
    explained: np.ndarray  # [N]

    @property
    def positive(self) -> np.ndarray:
        """E+: the rows of the bags that the hypothesis explains."""
        return np.flatnonzero(self.explained)

    @property
    def negative(self) -> np.ndarray:
        """E-: the other rows."""
        return np.flatnonzero(~self.explained)

    @property
    def gap(self) -> int:
        """|E+| - |E-|, the paper's ConsScore."""
        return 2 * len(self.positive) - len(self)

    @property
    def ratio(self) -> float:
        """|E+| / N, the paper's ConsRatio."""
        return len(self.positive) / len(self)

    def __len__(self) -> int:
        return len(self.explained)

    @overload
    def __getitem__(self, row: int) -> Constraint: ...
    @overload
    def __getitem__(self, row: slice) -> list[Constraint]: ...
    def __getitem__(self, row: int | slice) -> Constraint | list[Constraint]:
        if isinstance(row, slice):
            return [self[number] for number in range(len(self))[row]]
        row = range(len(self))[row]
        labels = tuple(self.labels[row, : self.bags.lengths[row]].tolist())
        candidates = tuple(dict.fromkeys(self.bags.s[row].tolist()))
        atoms = tuple(CP(Place(row, position), label) for position, label in enumerate(labels))
        return Constraint(OP(row, candidates), atoms, TP(self.operator, labels, candidates, bool(self.explained[row])))

    def __str__(self) -> str:
        return "  " + "\n∧ ".join(map(str, self))

    def __repr__(self) -> str:
        return f"Interpretation({self.operator}: {len(self.positive):,} of {len(self):,} bags, gap {self.gap:,})"


def interpret(bags: Bags | ColumnLike, classifier: Classifier, operator: Operator) -> Interpretation:
    """What the hypothesis (classifier, operator) says of each bag.

    The classifier is a `Model`, a function from an array of instances to their labels or scores, or the predicted
    labels `[N, M]`. With those, `bags` may be just the bags' labels or candidates.

    >>> interpret([5, 9], [(2, 3), (1, 1)], "sum").negative.tolist()
    [1]
    """
    name = name_of(operator)
    given = Predictions(bags, classifier, {name: function_of(operator)})
    return given.interpretation(name, given.template.algebra)


class Predictions:
    """Bags as examples of the template whose classifier is known. It runs once, however many operators are tried."""

    def __init__(self, bags: Bags | ColumnLike, classifier: Classifier, operators: Mapping[str, Operator]) -> None:
        self.bags, self.labels = _predicted(bags, classifier)
        # An instance is stood for by its label, so what is left of the classifier is the identity.
        sizes, self._rows = [size for size, _ in self.bags.by_size()], self.bags.in_order_of_size
        self.template = Template(operators, int(self.labels.max()) + 1, lambda label: label, sizes)
        self.examples = [
            Examples(self.template.explained(size), {bag: self.labels[rows, :size], s: self.bags.s[rows]})
            for size, rows in self.bags.by_size()
        ]

    def interpretation(self, name: str, instance: Algebra) -> Interpretation:
        explained = np.zeros(len(self.bags), bool)
        try:
            explained[self._rows] = self.template.task.evaluate(self.examples, instance).values
        except OperatorError as error:
            raise OperatorError(f"the operator {name}: {error}") from error
        return Interpretation(name, self.bags, self.labels, explained)


def _predicted(bags: Bags | ColumnLike, classifier: Classifier) -> tuple[Bags, np.ndarray]:
    predict = getattr(classifier, "predict", classifier)
    if callable(predict):
        if not isinstance(bags, Bags):
            raise InputError("a classifier needs instances: give Bags(x, s), or the predicted labels in its place")
        labels = np.zeros(bags.x.shape[:2])
        for position in range(bags.lengths.max()):
            for rows, _, instances in bags.blocks(bags.filled & (np.arange(bags.x.shape[1]) == position)):
                labels[rows, position] = _classified(predict, instances)
    else:
        labels = as_array("the predicted labels", classifier)
        if labels.ndim != 2 or (isinstance(bags, Bags) and labels.shape != bags.x.shape[:2]):
            wanted = list(bags.x.shape[:2]) if isinstance(bags, Bags) else "[bags, instances]"
            raise InputError(f"the predicted labels must have the shape {wanted}, not {list(labels.shape)}")
        bags = bags if isinstance(bags, Bags) else Bags(np.zeros((*labels.shape, 1), np.uint8), bags)
    filled = np.arange(bags.x.shape[1]) < bags.lengths[:, None]
    wrong = filled & ~((labels >= 0) & (labels < 1 << 22) & (labels == np.floor(labels)))
    if wrong.any():
        row, position = np.argwhere(wrong)[0]
        raise InputError(f"{bags.place(row)}: the prediction {labels[row, position]} is not a label 0, 1, 2, ...")
    return bags, np.where(filled, labels.astype(float), -1).astype(np.int64)


def _classified(predict: Callable[[np.ndarray], ArrayLike], instances: np.ndarray) -> np.ndarray:
    usage = "a classifier takes a numpy array of n instances, and gives labels [n] or scores [n, classes]"
    try:
        output = predict(instances)
    except AlgebraError:
        raise
    except Exception as error:
        raise OperatorError(f"the classifier raised {type(error).__name__}: {error}; {usage}") from error
    found = as_array("the classifier's output", output)
    if found.ndim not in (1, 2) or len(found) != len(instances) or not found.size:
        raise OperatorError(f"{usage}; for n = {len(instances)} this one gave the shape {list(found.shape)}")
    if found.size == len(instances):
        return found.ravel()
    return np.where(np.isnan(found).any(axis=1), np.nan, found.argmax(axis=1))
