"""The times of an event log, as numbers that put its events in order."""

from __future__ import annotations

import contextlib
import functools
import re
import reprlib
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np

from algebra import InputError

ORDERS = {"ymd": (0, 1, 2), "dmy": (2, 1, 0), "mdy": (2, 0, 1)}  # the places of the year, the month and the day

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]\.?m\.?)?\s*((?:z|utc|gmt)\b)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/.] ?(\d\d?)[-/.] ?(\d{1,4})\.?")
_EPOCHS = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = datetime.resolution
_ADVICE = "write times as 2024-01-31 17:00:00, or as numbers"


def readings(cells: Sequence[str], lines: Sequence[int], order: str | None) -> dict[str, np.ndarray]:
    """A sortable number for each cell, under each order of day, month and year in which all the cells can be read."""
    number = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    distinct, index = list(number), np.fromiter(map(number.__getitem__, cells), np.int64, len(cells))
    if all(map(_NUMBER.fullmatch, distinct)):
        exact = np.array([int(cell) if cell.isdecimal() else Decimal(cell.replace(",", ".")) for cell in distinct])
        return {"": np.unique(exact, return_inverse=True)[1][index]}
    try:
        found, zoned = _iso(distinct) or _spelled(distinct, [order] if order else list(ORDERS))
        if any(zoned) and not all(zoned):
            raise _Unreadable(
                distinct[zoned.index(not zoned[0])], "of the times above and this one, only some have a zone"
            )
    except _Unreadable as error:
        cell, reason = error.args
        raise InputError(
            f"line {lines[cells.index(cell)]}: cannot place the time {reprlib.repr(cell)}: {reason}"
        ) from None
    return {name: moments[index] for name, moments in found.items()}


class _Unreadable(Exception):
    """A cell holds no time. Its arguments are the cell and the reason."""


def _iso(cells: list[str]) -> tuple[dict[str, np.ndarray], list[bool]] | None:
    with contextlib.suppress(ValueError):
        moments = list(map(datetime.fromisoformat, cells))
        zoned = [moment.tzinfo is not None for moment in moments]
        elapsed = [(moment - _EPOCHS[zone]) // _MICROSECOND for moment, zone in zip(moments, zoned, strict=True)]
        return {"": np.array(elapsed, np.int64)}, zoned
    return None


def _spelled(cells: list[str], orders: list[str]) -> tuple[dict[str, np.ndarray], list[bool]]:
    """A log has few distinct days, so each cell's clock is taken off, and only those days are parsed slowly."""
    days: dict[str, tuple[int, str]] = {}  # each day's number, and the first cell that has it
    day_of, elapsed, zoned = [], [], []
    for cell in cells:
        clock = _CLOCK.search(cell)
        day = cell[: clock.start()].removesuffix("T") + " " + cell[clock.end() :] if clock else cell
        day_of.append(days.setdefault(day, (len(days), cell))[0])
        elapsed.append(_microseconds(clock) if clock else 0)
        zoned.append(bool(clock and (clock[6] or clock[7])))
    only_clocks = all(day.isspace() for day in days)
    found, failures = {}, []
    for order in orders:
        ordinals = [1 if only_clocks else _ordinal(day.strip(" ,:[]"), order) for day in days]
        if 0 in ordinals:
            failures.append(ordinals.index(0))
        else:
            found[order] = np.array(ordinals)[day_of] * 86_400_000_000 + np.array(elapsed)
    if not found:
        raise _Unreadable(list(days.values())[max(failures)][1], _ADVICE)
    return found, zoned


def _microseconds(clock: re.Match[str]) -> int:
    """Since midnight, in UTC if the clock has a zone."""
    hours, minutes, seconds, fraction, half, _, sign, zone_hours, zone_minutes = clock.groups("")
    hour, minute, second = int(hours), int(minutes), int(seconds or 0)
    if hour > (12 if half else 24) or minute > 59 or second > 60:
        raise _Unreadable(clock.string, _ADVICE)
    if half:
        hour = hour % 12 + (12 if half[0] in "pP" else 0)
    if sign:
        minute -= int(sign + "1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    return (3600 * hour + 60 * minute + second) * 1_000_000 + int(fraction[:6].ljust(6, "0"))


def _ordinal(day: str, order: str) -> int:
    """The day's number from the year 1, or 0 if it is no date in this order."""
    if not (numeric := _NUMERIC_DATE.fullmatch(day)):
        return _named_day(day)
    parts = numeric.groups()
    year, month, of_month = parts if len(parts[0]) == 4 else (parts[place] for place in ORDERS[order])
    if len(year) not in (2, 4):
        return 0
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as in strptime
    try:
        return date(century + int(year), int(month), int(of_month)).toordinal()
    except ValueError:
        return 0


@functools.lru_cache(maxsize=1 << 16)
def _named_day(day: str) -> int:
    """The number of a day whose month is named, or 0. The date must be whole, since dateutil fills in what it lacks."""
    from dateutil import parser

    if not re.search("[A-Za-z]{3}", day):
        return 0
    try:
        one, other = (parser.parse(day, default=datetime(2000 + n, n, n)).toordinal() for n in (1, 3))
    except (ValueError, OverflowError):
        return 0
    return one if one == other else 0
