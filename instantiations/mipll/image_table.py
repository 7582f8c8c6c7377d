"""Bags from a CSV file: in each row some image paths, and a label or several candidates."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from algebra import InputError
from instantiations.files import IMAGE_SUFFIXES, beside, read_image, read_text
from instantiations.mipll.bags import Bags
from instantiations.sheets import SEPARATORS, Row, headed, read_rows, separator_of

_LABEL_HEADING = re.compile(r"s|(bag)?(labels?|sum|product|xor|max|min|result|target)")
_CANDIDATE_HEADING = re.compile(r"(candidates?|cand|s)\d*")
_BAG_HEADING = re.compile(r"bags?(id|name|number)?")


def read_image_table(path: Path) -> Bags:
    """Paths are relative to the file. Rows above the first image are titles, and one of them may name the columns."""
    rows = _rows(path)
    first = next((number for number, (_, cells) in enumerate(rows) if any(map(_is_image, cells))), None)
    if first is None:
        raise InputError("no row names an image file" if rows else "the file is empty")
    header = next((cells for _, cells in reversed(rows[:first]) if _label_columns(cells)), None)
    rows, label_columns = rows[first:], header and _label_columns(header)
    if header and label_columns:
        _check_header(header, label_columns, rows)
    image_columns = {c for _, cells in rows for c, cell in enumerate(cells) if _is_image(cell)}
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
        if not bags[-1] or not labels[-1]:
            raise InputError(f"line {line} has no {'label' if bags[-1] else 'image'}")
    width = max(map(len, labels))
    candidates = [own + own[:1] * (width - len(own)) for own in labels]  # a repeated candidate counts once
    places = [f"line {line}" for line, _ in rows]
    return Bags(_stacked(bags, places), candidates, list(map(len, bags)), places=places)


def _rows(path: Path) -> list[Row]:
    """Under the separator that sets off the most image paths."""

    def merit(rows: list[list[str]]) -> int:
        return sum(_is_image(cell.strip(' "')) for cells in rows if len(cells) > 1 for cell in cells)

    try:
        text = read_text(path)
    except InputError as error:  # the caller names the file
        raise InputError(str(error).partition(f"{path}: ")[2]) from None
    return read_rows(text, separator_of(text, merit, SEPARATORS + " "))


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
    words = re.split(r"[\s,;|]+", cell.strip("[]{}() "))
    if not all(re.fullmatch(r"[-+]?\d{1,4000}(\.\d{0,300})?([eE][-+]?\d{1,2})?", word) for word in words):
        raise InputError(f"line {line}: the label {cell!r} is not a number")
    return [int(number) if number.denominator == 1 else float(number) for number in map(Fraction, words)]


def _read_image(table: Path, name: str, line: int) -> np.ndarray:
    """Bytes [H, W, 3]. Transparency is laid over white."""
    try:
        image = read_image(path := beside(table, name))
    except InputError as error:
        raise InputError(f"line {line}: {str(error).replace(str(path), name)}") from None
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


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
