"""Bags from a CSV file: in each row some image paths, and a label or several candidates."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np

from algebra import InputError
from instantiations.common.files import beside, naming, opened_text
from instantiations.common.images import IMAGE_SUFFIXES, read_rgb
from instantiations.common.memory import within_memory
from instantiations.common.sheets import SEPARATORS, Row, below, counts, headed, is_index, read_rows, separator_of
from instantiations.mipll.bags import Bags

_LABEL_HEADING = re.compile(r"s|(bag)?(labels?|sum|product|xor|max|min|result|target)")
_CANDIDATE_HEADING = re.compile(r"(candidates?|cand|s)\d*")
_BAG_HEADING = re.compile(r"bags?(id|name|number)?")
_ID_HEADING = re.compile(rf"id|{_BAG_HEADING.pattern}")
_NUMBER = re.compile(r"[-+]?\d{1,4000}(\.\d{0,300})?([eE][-+]?\d{1,2})?")


@within_memory()
def read_image_table(path: Path) -> Bags:
    """Paths are relative to the file. Rows above the first image are titles, and one of them may name the columns."""
    with opened_text(path) as text:
        return _bags(path, *_table(text))


def image_files(path: Path) -> list[Path]:
    with opened_text(path) as text:
        return [beside(path, cell) for _, cells in _table(text)[0] for cell in cells if _is_image(cell)]


def _table(text: str) -> tuple[list[Row], list[int] | None]:
    """The rows of bags, and the columns of their labels if a header names them."""

    def merit(rows: list[list[str]]) -> int:
        return sum(_is_image(cell.strip(' "')) for cells in rows if len(cells) > 1 for cell in cells)

    rows = read_rows(text, separator_of(text, merit, SEPARATORS + " "))
    first = next((number for number, (_, cells) in enumerate(rows) if any(map(_is_image, cells))), None)
    if first is None:
        raise InputError("no row names an image file" if rows else "the file is empty")
    if header := next((row for row in reversed(rows[:first]) if _label_columns(row[1])), None):
        rows, label_columns = below(header, rows[first:]), _label_columns(header[1])
        _check_header(header[1], label_columns, rows)
        return rows, label_columns
    if first and len(rows[first - 1][1]) == len(rows[first][1]):
        return _under_other_names(rows[first - 1], rows[first:]), None
    return rows[first:], None


def _under_other_names(header: Row, rows: list[Row]) -> list[Row]:
    """The rows without their ids, which must not pass for labels. Nor must a bag pass for the header."""
    line, names = header
    if all(names) and not counts(names):
        for name, cell in zip(names, rows[0][1], strict=True):
            if _NUMBER.fullmatch(name) and not _is_image(cell):
                raise InputError(
                    f"line {line} has the label {name}, but no image; head the column `label` if it is a title"
                )
    ids = {*headed(names, _ID_HEADING), *([0] if is_index(names[0]) and all(names[1:]) else [])}
    return [
        (n, [cell for c, cell in enumerate(cells) if c not in ids or _is_image(cell)])
        for n, cells in below(header, rows)
    ]


def _bags(path: Path, rows: list[Row], label_columns: list[int] | None) -> Bags:
    image_columns = {c for _, cells in rows for c, cell in enumerate(cells) if _is_image(cell)}
    written = []
    bags, labels = [], []
    for line, cells in rows:
        others = [c for c, cell in enumerate(cells) if cell and not _is_image(cell)]
        columns = [c for c in others if label_columns is None or c in label_columns]
        if label_columns is None and len(columns) > 1:
            raise InputError(
                f"line {line}: {cells[columns[0]]!r} and {cells[columns[1]]!r} are both no image files; "
                "if one is the label, head its column `label`"
            )
        for column in image_columns.intersection(others).difference(columns):
            raise InputError(f"line {line}: {cells[column]!r} is not the path of an image file")
        bags.append([_read_image(path, cell, line) for cell in cells if _is_image(cell)])
        labels.append([label for column in columns for label in _labels(cells[column], line)])
        written += [(line, cells[column]) for column in columns]
        if not bags[-1] or not labels[-1]:
            raise InputError(f"line {line} has no {'label' if bags[-1] else 'image'}")
    _check_points(written)
    width = max(map(len, labels))
    candidates = [own + own[:1] * (width - len(own)) for own in labels]  # a repeated candidate counts once
    places = [f"line {line}" for line, _ in rows]
    return Bags(_stacked(bags, places), candidates, list(map(len, bags)), places=places)


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _label_columns(cells: list[str]) -> list[int]:
    return sorted({*headed(cells, _LABEL_HEADING), *headed(cells, _CANDIDATE_HEADING)}) if len(cells) > 1 else []


def _check_header(header: list[str], label_columns: list[int], rows: list[Row]) -> None:
    if len(label_columns) > 1 and label_columns != headed(header, _CANDIDATE_HEADING):
        names = " and ".join(repr(header[column]) for column in label_columns)
        raise InputError(f"{names} may each be the label; keep one, or head them candidate1, candidate2, ...")
    seen: dict[str, int] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"line {line} has more cells than the header; separate candidates by spaces")
        for name in (cells[c] for c in headed(header, _BAG_HEADING) if c < len(cells) and cells[c]):
            if seen.setdefault(name, line) != line and not _is_image(name):
                raise InputError(f"lines {seen[name]} and {line} are both bag {name!r}; put a bag's images in one row")


def _labels(cell: str, line: int) -> list[int | float]:
    if re.fullmatch(r"-?\d+,\d+|-?\d{1,3}(,\d{3})+", cell):
        raise InputError(f"line {line}: {cell!r} may be one number or several; separate candidates by spaces")
    words = re.split(r"[\s,;|]+", re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3}\b)", "", cell).strip("[]{}() "))  # 1 200
    if not all(map(_NUMBER.fullmatch, words)):
        raise InputError(f"line {line}: the label {cell!r} is not a number")
    if re.fullmatch(r"-?\d\.\d{1,5}E\+(1[1-9]|[2-9]\d)", cell):
        raise InputError(f"line {line}: a spreadsheet has rounded the label {cell}; give all its digits, as text")
    return [int(number) if number.denominator == 1 else float(number) for number in map(Fraction, words)]


def _check_points(written: list[tuple[int, str]]) -> None:
    """Among labels that have no point, 1.200 is how much of the world writes 1200."""
    if any(cell.isdecimal() for _, cell in written):
        for line, cell in written:
            if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell):
                raise InputError(
                    f"line {line}: the point in {cell} may set off thousands; remove it, or add a 0 at the end"
                )


def _read_image(table: Path, name: str, line: int) -> np.ndarray:
    with naming(f"line {line}"):
        path = beside(table, name)
        try:
            return read_rgb(path)
        except InputError as error:
            raise type(error)(str(error).replace(str(path), name)) from None


def _stacked(bags: list[list[np.ndarray]], places: list[str]) -> np.ndarray:
    """[N, M, H, W] if every image is grey, and otherwise [N, M, H, W, 3]."""
    height, width, _ = bags[0][0].shape
    grey = all((image == image[..., :1]).all() for bag in bags for image in bag)
    x = np.zeros((len(bags), max(map(len, bags)), height, width, 1 if grey else 3), np.uint8)
    for row, bag in enumerate(bags):
        for position, image in enumerate(bag):
            if image.shape[:2] != (height, width):
                found = f"{image.shape[1]}x{image.shape[0]}"
                raise InputError(f"{places[row]}: image {position + 1} is {found}, but the first is {width}x{height}")
            x[row, position] = image[..., : x.shape[-1]]
    return x[..., 0] if grey else x
