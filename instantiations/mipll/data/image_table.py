"""Bags from a table: in each row some image paths, and a label or several candidates."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from algebra import InputError
from instantiations.common.files import beside, naming, opened_text
from instantiations.common.images import IMAGE_SUFFIXES, read_rgb
from instantiations.common.tables import SEPARATORS, Role, Table, headed, is_index, numbered_alike, parse_table
from instantiations.common.text import listing
from instantiations.mipll.data.bags import Bags

LABEL = Role("label", ("s|(bag)?(labels?|sum|product|xor|max|min|result|target)",))
_CANDIDATES = Role("candidates", (r"(candidate|cand|s)\d*",))
_IMAGES = Role("images")
_BAG_HEADING = "bags?(id|name|number)?"
_NUMBER = re.compile(r"[-+]?\d{1,4000}(\.\d{0,300})?([eE][-+]?\d{1,2})?")


class _Bag(NamedTuple):
    line: int
    images: list[str]
    labels: list[str]  # cells, each of which may hold several candidates


def read_image_table(path: Path, label: str | int | None = None, images: Sequence[str | int] | None = None) -> Bags:
    """The bags in a table whose paths are relative to it. `label` and `images` choose columns by name or number."""
    with opened_text(path) as text:
        return bags_in_text(path, text, label, images)


def bags_in_text(path: Path, text: str, label: str | int | None, images: Sequence[str | int] | None) -> Bags:
    """The same from the table's text."""
    rows = _bag_rows(text, label, images)
    _check_points(rows)
    labels = [[number for cell in row.labels for number in _numbers(cell, row.line)] for row in rows]
    bags = [[_read_image(path, name, row.line) for name in row.images] for row in rows]
    places = [f"line {row.line}" for row in rows]
    return Bags(_stacked(bags, places), labels, list(map(len, bags)), places=places)


def unlabelled_bags(path: Path, images: Sequence[str | int] | None) -> Bags | None:
    """The bags in a table that has nothing but images below its header, with 0 as each label; or else None."""
    with opened_text(path) as text:
        rows = list(parse_table(text, [LABEL, _CANDIDATES], separators=SEPARATORS + " ").rows())
        if rows and not any(map(is_image, rows[0][1])):
            rows = rows[1:]
        if images or not rows or not all(is_image(cell) for _, cells in rows for cell in cells if cell):
            return None
        bags = [[_read_image(path, name, line) for name in cells if name] for line, cells in rows]
        places = [f"line {line}" for line, _ in rows]
        return Bags(_stacked(bags, places), [0] * len(bags), list(map(len, bags)), places=places)


def image_files(path: Path) -> list[Path]:
    """Every image that a table names."""
    with opened_text(path) as text:
        columns = parse_table(text, [LABEL, _CANDIDATES], separators=SEPARATORS + " ").columns
        return [beside(path, cell) for cells in columns for cell in cells if is_image(cell)]


def _bag_rows(text: str, label: str | int | None, images: Sequence[str | int] | None) -> list[_Bag]:
    label_role, image_roles = LABEL.choose(label), [_IMAGES.choose(name) for name in images or ()]
    table = parse_table(text, [label_role, _CANDIDATES, *image_roles], separators=SEPARATORS + " ")
    rows = list(table.rows())
    passed_over: list[int] = []
    if table.header is None:
        rows, passed_over = _below_titles(rows)
    label_places = _label_places(table, label_role)
    image_places = [place for place in map(table.find, image_roles) if place is not None]
    if not image_places and label_places:
        image_places = _image_places(table, label_places)
    bags = []
    for line, cells in rows:
        filled = [cell for place, cell in enumerate(cells) if cell and place not in passed_over]
        names = [cells[place] for place in image_places if cells[place]] if image_places else filled[:-1]
        labels = [cells[place] for place in label_places if cells[place]] if label_places else filled[-1:]
        if not labels or (not label_places and is_image(labels[0])):
            raise InputError(f"line {line} has no label; it comes last, or in the column that {LABEL.option} names")
        if not names:
            raise InputError(f"line {line} has no image")
        if wrong := [name for name in names if not is_image(name)]:
            raise InputError(
                f"line {line}: {wrong[0]!r} is not the path of an image file; "
                f"{LABEL.option} and {_IMAGES.option} choose the columns"
            )
        bags.append(_Bag(line, names, labels))
    if not bags:
        raise InputError("it has no bags")
    _check_bag_names(table)
    return bags


def _below_titles(rows: list[tuple[int, tuple[str, ...]]]) -> tuple[list[tuple[int, tuple[str, ...]]], list[int]]:
    """The rows of a table without a known header from its first image on, and the places of its ids."""
    first = next((number for number, (_, cells) in enumerate(rows) if any(map(is_image, cells))), None)
    if first is None:
        raise InputError("no row names an image file")
    if not first or sum(map(bool, rows[first - 1][1])) < 2:
        return rows[first:], []
    line, above = rows[first - 1]
    names = [name for name in above if name]
    if names == [str(number) for number in range(len(names))]:  # as a data frame heads columns that have no names
        return rows[first:], [] if above[0] else [0]
    if _NUMBER.fullmatch(names[-1]):
        raise InputError(f"line {line} has the label {names[-1]}, but no image")
    ids = headed(above, f"id|{_BAG_HEADING}") + [place for place, name in enumerate(above) if name and is_index(name)]
    if not above[0] and all(above[1:]):
        ids.append(0)
    return rows[first:], [place for place in ids if not is_image(rows[first][1][place])]


def _label_places(table: Table, role: Role) -> list[int]:
    candidates = _CANDIDATES.places(table.header or ()) if role.chosen is None else []
    if candidates and set(role.places(table.header or ())) <= set(candidates):
        return candidates
    place = table.find(role)
    if candidates:
        raise InputError(f"it has columns both of a label and of candidates; choose one with {role.option}")
    return [] if place is None else [place]


def _image_places(table: Table, label_places: list[int]) -> list[int]:
    """The other columns, less those that cannot be read as images since they name none."""
    places = [place for place in table.used if place not in label_places and any(map(is_image, table.columns[place]))]
    names = [table.header[place] for place in places] if table.header else []
    if 0 < len(alike := numbered_alike(names)) < len(names):
        others = [name for name in names if name not in alike]
        raise InputError(f"{listing(others)} may be no part of the bags; list the columns with {_IMAGES.option}")
    numbers = [re.search(r"\d+$", name) for name in alike]
    if alike and all(numbers):  # The header gives the order: image1 comes before image2, wherever they stand.
        return [place for _, place in sorted(zip((int(n[0]) for n in numbers if n), places, strict=True))]
    return places


def _check_bag_names(table: Table) -> None:
    for place in headed(table.header or (), _BAG_HEADING):
        first: dict[str, int] = {}
        for line, name in zip(table.lines, table.columns[place], strict=True):
            if name and first.setdefault(name, line) != line and not is_image(name):
                raise InputError(f"lines {first[name]} and {line} are both bag {name!r}; put a bag's images in one row")


def is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _numbers(cell: str, line: int) -> list[int | float]:
    if re.fullmatch(r"-?\d+,\d+|-?\d{1,3}(,\d{3})+", cell):
        raise InputError(f"line {line}: {cell!r} may be one number or several; separate candidates by spaces")
    words = re.split(r"[\s,;|]+", re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3}\b)", "", cell).strip("[]{}() "))  # 1 200
    if not all(map(_NUMBER.fullmatch, words)):
        raise InputError(f"line {line}: the label {cell!r} is not a number")
    if re.fullmatch(r"-?\d\.\d{1,5}E\+(1[1-9]|[2-9]\d)", cell):
        raise InputError(f"line {line}: a spreadsheet has rounded the label {cell}; give all its digits, as text")
    return [int(number) if number.denominator == 1 else float(number) for number in map(Fraction, words)]


def _check_points(rows: list[_Bag]) -> None:
    """Among labels that have no point, 1.200 is how much of the world writes 1200."""
    written = [(row.line, cell) for row in rows for cell in row.labels]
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
