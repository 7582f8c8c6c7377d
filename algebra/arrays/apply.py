"""One operator on whole columns, with the results that calling it on each row would give."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from algebra.arrays.arithmetic import compute
from algebra.arrays.codes import distinct, distinct_rows
from algebra.arrays.columns import Column, as_column, has_gradient, is_numeric, is_tensor, items, take, to_numpy
from algebra.arrays.operators import Operator, OverdueError
from algebra.arrays.plain import as_sequence
from algebra.arrays.vectorized import has_rows
from algebra.errors import AlgebraError, OperatorError
from algebra.runtime.watchdog import Overdue, calls_operators
from algebra.syntax.connectives import among
from algebra.syntax.sorts import Sort, outside_truth
from algebra.typing import Value

_FEW_ROWS = 12  # up to here, plain calls cost less than setting up arrays


class Partial(NamedTuple):
    """The results of an operator that may fail.

    Attributes:
        values: A column with a row for each row that did not fail.
        failed: A mask over all rows, or None if none failed.
    """

    values: Column
    failed: np.ndarray | None = None


def apply(operator: Operator, columns: Sequence[Column], length: int, *, repeats: bool = True) -> Column:
    """The operator's result for each row. If a call fails, an OperatorError names it.

    Args:
        operator: What to apply.
        columns: A column for each argument.
        length: The number of rows.
        repeats: False says that no two rows are alike, so that looking for such would be wasted.

    >>> from algebra import Sort, Symbol
    >>> N = Sort("N")
    >>> apply(Operator(Symbol("relu", (N,), N), lambda a: max(a, 0)), [np.array([-1.5, 2.5])], 2).tolist()
    [0, 2.5]
    """
    if operator.batched:
        return _apply_batched(operator, columns, length)
    if any(map(has_gradient, columns)):
        from algebra.arrays.tensors import apply_to_tensors

        return apply_to_tensors(operator, columns)
    return _apply_plain(operator, columns, length, repeats, partial=False).values


def apply_partial(operator: Operator, columns: Sequence[Column], length: int, *, repeats: bool = True) -> Partial:
    """As `apply`, but rows on which the operator raises or leaves its sort are marked. An OverdueError still ends it.

    >>> from algebra import Sort, Symbol
    >>> N = Sort("N")
    >>> apply_partial(Operator(Symbol("inverse", (N,), N), lambda a: 1 / a), [np.array([0, 2])], 2)
    Partial(values=array([0.5]), failed=array([ True, False]))
    """
    if not operator.batched:
        return _apply_plain(operator, columns, length, repeats, partial=True)
    try:
        return Partial(_apply_batched(operator, columns, length))
    except OverdueError:
        raise
    except AlgebraError:
        return _call_each(operator, columns, length, partial=True)


def _apply_batched(operator: Operator, columns: Sequence[Column], length: int) -> Column:
    assert operator.batched
    name = operator.symbol.name
    if any(map(is_tensor, columns)):
        from algebra.arrays.tensors import all_tensors

        columns = all_tensors(columns)
    try:
        result = operator.batched(*columns)
    except AlgebraError:
        raise
    except Overdue:
        raise operator.overdue(f"{name}, on whole columns,") from None
    except Exception as error:
        raise operator.failure(f"{name}, on whole columns,", error) from error
    if not has_rows(result, length):
        raise OperatorError(f"{name} is vectorized, so it must return one row for each of its {length}")
    result = as_column(result)
    if not _within_sort(result, operator.symbol.result):
        raise OperatorError(f"{name} returned a value that is not of sort {operator.symbol.result}")
    return result


def _apply_plain(operator: Operator, columns: Sequence[Column], length: int, repeats: bool, partial: bool) -> Partial:
    if not columns:
        return _repeated(_call_each(operator, columns, 1, partial), np.zeros(length, np.int64))
    columns = [to_numpy(column) if column.ndim == 1 else column for column in columns]
    if operator.symbol == among and columns[1].ndim == 2 and is_numeric(columns[0]):
        candidates = to_numpy(columns[1])
        if candidates.dtype.kind == columns[0].dtype.kind:  # otherwise numpy would round large whole numbers
            return Partial((candidates == columns[0][:, None]).any(axis=1))
    if length <= _FEW_ROWS:
        return _call_each(operator, columns, length, partial)
    if all(map(is_numeric, columns)) and (found := _apply_traced(operator, columns, repeats, partial)):
        return found
    return _call_distinct(operator, columns, repeats, partial)


def _apply_traced(operator: Operator, columns: Sequence[Column], repeats: bool, partial: bool) -> Partial | None:
    """Most rows in machine numbers. The others, which may all take another branch, are then tried by themselves."""
    computed = compute(operator.trace, cast("list[np.ndarray]", columns)) if operator.trace else None
    if computed is None:
        return None
    values, unsure = computed
    if unsure is None:
        return Partial(values) if _within_sort(values, operator.symbol.result) else None
    rows = np.flatnonzero(unsure)
    if 4 * len(rows) > 3 * len(values) or not _within_sort(values[~unsure], operator.symbol.result):
        return None
    rest = _apply_plain(operator, [column[rows] for column in columns], len(rows), repeats, partial)
    failed = None
    if rest.failed is not None:
        failed = np.zeros(len(values), bool)
        failed[rows[rest.failed]] = True
        rows = rows[~rest.failed]
    if len(rows):
        values = values if rest.values.dtype == values.dtype else values.astype(object)
        values[rows] = rest.values
    return Partial(values if failed is None else values[~failed], failed)


def _call_distinct(operator: Operator, columns: Sequence[Column], repeats: bool, partial: bool) -> Partial:
    length = len(columns[0])
    if not repeats or any(column.ndim > 1 or column.dtype == object for column in columns):
        return _call_each(operator, columns, length, partial)
    sample, inverse = distinct_rows([distinct(column)[1] for column in columns], length)
    return _repeated(_call_each(operator, [column[sample] for column in columns], len(sample), partial), inverse)


def _repeated(results: Partial, rows: np.ndarray) -> Partial:
    if results.failed is None:
        return Partial(take(results.values, rows))
    failed = results.failed[rows]
    return Partial(take(results.values, ((~results.failed).cumsum() - 1)[rows[~failed]]), failed)


def _call_each(operator: Operator, columns: Sequence[Column], length: int, partial: bool) -> Partial:
    arguments = [items(column) for column in columns]
    for position, sort in operator.sequences.items():
        arguments[position] = [as_sequence(value, sort) for value in arguments[position]]
    results, failures = _call_rows(operator, arguments, length, partial)
    column = as_column(results)
    within_sort = _within_sort(column, operator.symbol.result)
    if within_sort and not failures:
        return Partial(column)
    failed = np.zeros(length, bool)
    failed[failures] = True
    if not within_sort:
        results = items(column)
        inside = [result in operator.symbol.result for result in results]
        if not partial:
            row = inside.index(False)
            raise operator.wrong_sort([values[row] for values in arguments], results[row])
        failed[~failed] = np.logical_not(inside)
        column = as_column(list(itertools.compress(results, inside)))
    return Partial(column, failed)


@calls_operators
def _call_rows(
    operator: Operator, arguments: list[list[Value]], length: int, partial: bool
) -> tuple[list[Value], list[int]]:
    """The results of the calls that returned, and the numbers of the rows that raised."""
    function = operator.function
    calls = map(function, *arguments) if arguments else itertools.starmap(function, [()] * length)
    results: list[Value] = []
    failures: list[int] = []
    while len(results) + len(failures) < length:
        try:
            results.extend(calls)  # if a call raises, the results before it stay, and `calls` goes on with the next row
            if len(results) + len(failures) < length:
                raise StopIteration  # the function raised it, and `extend` took that for the end
        except (Exception, Overdue) as error:
            row = len(results) + len(failures)
            if partial and not isinstance(error, Overdue | OverdueError):
                failures.append(row)
                continue
            if isinstance(error, AlgebraError):
                raise
            call = operator.show_call([values[min(row, length - 1)] for values in arguments])
            if isinstance(error, Overdue):
                raise operator.overdue(call) from None
            raise operator.failure(call, error) from error
    return results, failures


def _within_sort(column: Column, sort: Sort) -> bool:
    if sort.graded and not is_tensor(column):  # reading a tensor would stall its device
        if is_numeric(column):
            return not outside_truth(column).any()
        return all(map(sort.__contains__, to_numpy(column).flat))
    if not sort.finite or not len(column):
        return True
    if column.ndim > 1:
        return False
    column = to_numpy(column)
    if column.dtype == bool:
        return (True in sort or not column.any()) and (False in sort or bool(column.all()))
    values = column if column.dtype == object else distinct(column)[0]
    return all(map(sort.__contains__, values.tolist()))
