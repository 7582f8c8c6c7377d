"""Terms as SVG trees."""

from __future__ import annotations

import html
import unicodedata

from algebra.display.outlines import Node, outline, top
from algebra.syntax.notation import implements
from algebra.syntax.printer import shortened
from algebra.syntax.terms import Term, Var

MAX_NODES = 63
MAX_DEPTH = 12
_CHARACTER = 8.0  # a little over the width of a monospace letter at 13 pixels
_LINE, _PADDING, _GAP, _EDGE = 16, 5, 8, 22
_MAX_VALUE = 14
# Boxes bring their own background, so that they read on a light page and on a dark one.
_OPERATOR, _VARIABLE, _LITERAL, _MARKED = "#dbe7f6", "#e1f2df", "#eeeeee", "#fde3b8"


@implements("tree")
class Tree:
    """The top of a term: a picture in a notebook, and an outline in a terminal. Dots mark what is cut off."""

    def __init__(self, term: Term) -> None:
        self.root = top(term, MAX_NODES, MAX_DEPTH)

    def svg(self) -> str:
        return svg(self.root)

    _repr_svg_ = svg

    def __repr__(self) -> str:
        return "\n".join(line for line, _ in outline(self.root))


def svg(root: Node) -> str:
    nodes = [node for _, node in outline(root)]
    box = _LINE * (1 + any(node.value for node in nodes)) + 2 * _PADDING
    offsets: dict[Node, float] = {}
    left, right = _arrange(root, offsets)
    places, edges, boxes = {root: (1 - min(left), 1.0)}, [], []
    for node in nodes:
        x, y = places[node]
        for child in node.children:
            places[child] = x + offsets[child], y + box + _EDGE
            edges.append(f"M{x:.1f} {y + box:.1f}L{places[child][0]:.1f} {places[child][1]:.1f}")
        boxes.append(_box(node, x, y, box))
    width, height = max(right) - min(left) + 2, len(left) * (box + _EDGE) - _EDGE + 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'viewBox="0 0 {width:.0f} {height}" font-family="monospace" font-size="13" text-anchor="middle">'
        f'<path d="{"".join(edges)}" stroke="#8a8f98" fill="none"/>{"".join(boxes)}</svg>'
    )


def _arrange(node: Node, offsets: dict[Node, float]) -> tuple[list[float], list[float]]:
    """Places children as close as their outlines allow. Gives the subtree's left and right end on each level."""
    left: list[float] = []
    right: list[float] = []
    for child in node.children:
        child_left, child_right = _arrange(child, offsets)
        shift = offsets[child] = max((r - start + _GAP for r, start in zip(right, child_left, strict=False)), default=0)
        left += [end + shift for end in child_left[len(left) :]]
        right[: len(child_right)] = [end + shift for end in child_right]
    middle = offsets[node.children[-1]] / 2 if node.children else 0
    for child in node.children:
        offsets[child] -= middle
    half = _width(node) / 2
    return [-half, *(end - middle for end in left)], [half, *(end - middle for end in right)]


def _lines(node: Node) -> list[str]:
    return [node.caption, *([shortened(node.value, _MAX_VALUE)] if node.value else [])]


def _width(node: Node) -> float:
    columns = max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in _lines(node))
    return columns * _CHARACTER + 4 * _PADDING


def _box(node: Node, x: float, y: float, height: int) -> str:
    width, (label, *value) = _width(node), map(html.escape, _lines(node))
    fill = _OPERATOR if node.term.args else _VARIABLE if isinstance(node.term, Var) else _LITERAL
    dashes = ' stroke-dasharray="3 2"' if node.cut else ""
    return (
        f'<rect x="{x - width / 2:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" rx="6" '
        f'fill="{_MARKED if node.marked else fill}" stroke="#8a8f98"{dashes}/>'
        f'<text x="{x:.1f}" y="{y + _LINE + 1:.1f}" fill="#1c1f24">{label}</text>'
        + "".join(f'<text x="{x:.1f}" y="{y + 2 * _LINE + 1:.1f}" fill="#1f4f9c">{text}</text>' for text in value)
    )
