"""Bags from a CSV file: in each row some image paths, and a label or several candidates."""

import csv
import io
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from algebra import InputError
from instantiations.mipll.bags import Bags

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")
_LABEL_HEADING = re.compile(r"s|(bag)?(labels?|sum|product|xor|max|min|result|target)")
_CANDIDATE_HEADING = re.compile(r"(candidates?|cand|s)\d*")
_BAG_HEADING = re.compile(r"bags?(id|name|number)?")

Row = tuple[int, list[str]]  # a line number, and the cells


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
        bags.append([_read_image(path.parent, cell, line) for cell in cells if _is_image(cell)])
        labels.append([label for column in columns for label in _labels(cells[column], line)])
        if not bags[-1] or not labels[-1]:
            raise InputError(f"line {line} has no {'label' if bags[-1] else 'image'}")
    width = max(map(len, labels))
    candidates = [own + own[:1] * (width - len(own)) for own in labels]  # a repeated candidate counts once
    places = [f"line {line}" for line, _ in rows]
    return Bags(_stacked(bags, places), candidates, list(map(len, bags)), places=places)


def _rows(path: Path) -> list[Row]:
    """The non-empty rows, under the separator that finds most image paths."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"it is not UTF-8 text (byte {error.start}); save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    readings = []
    for separator in ",;\t| ":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t")
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from None
        readings.append([(line, cells) for line, cells in rows if any(cells)])
    return max(readings, key=lambda rows: sum(_is_image(cell) for _, cells in rows if len(cells) > 1 for cell in cells))


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(_SUFFIXES)


def _headed(cells: list[str], heading: re.Pattern[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if heading.fullmatch(re.sub(r"[\W_]", "", cell.lower()))]


def _label_columns(cells: list[str]) -> list[int]:
    return sorted({*_headed(cells, _LABEL_HEADING), *_headed(cells, _CANDIDATE_HEADING)}) if len(cells) > 1 else []


def _check_header(header: list[str], label_columns: list[int], rows: list[Row]) -> None:
    if len(label_columns) > 1 and label_columns != _headed(header, _CANDIDATE_HEADING):
        names = " and ".join(repr(header[column]) for column in label_columns)
        raise InputError(f"{names} may each be the label; keep one, or head them candidate1, candidate2, ...")
    seen: dict[str, int] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"line {line} has more cells than the header; separate candidates by spaces")
        for name in (cells[c] for c in _headed(header, _BAG_HEADING) if c < len(cells) and cells[c]):
            if seen.setdefault(name, line) != line and not _is_image(name):
                raise InputError(f"lines {seen[name]} and {line} are both bag {name!r}; put a bag's images in one row")


def _labels(cell: str, line: int) -> list[int | float]:
    if re.fullmatch(r"-?\d+,\d+|-?\d{1,3}(,\d{3})+", cell):
        raise InputError(f"line {line}: {cell!r} may be one number or several; separate candidates by spaces")
    words = re.split(r"[\s,;|]+", cell.strip("[]{}() "))
    if not all(re.fullmatch(r"[-+]?\d{1,4000}(\.\d{0,300})?([eE][-+]?\d{1,2})?", word) for word in words):
        raise InputError(f"line {line}: the label {cell!r} is not a number")
    return [int(number) if number.denominator == 1 else float(number) for number in map(Fraction, words)]


def _read_image(folder: Path, name: str, line: int) -> np.ndarray:
    """Bytes [H, W, 3]. Transparency is laid over white."""
    try:
        with Image.open(folder / name.replace("\\", "/")) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I;16"):  # `convert` would clip, not scale
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")))[
                ..., :3
            ]
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not an image, or is damaged"
        raise InputError(f"line {line}: cannot read {name}: {reason}") from None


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
