"""Drawings of automata, with matplotlib alone."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from algebra import LimitError, write_atomically
from algebra.typing import PathLike
from instantiations.common.files import plot_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_STATES = 200
MAX_ARROWS = 2_000
NOTEBOOK_STATES = 40
_RADIUS, _INK, _FILL = 0.2, "#263238", "#dcebf7"  # lengths are in inches, and points are complex numbers
_BENDS = (0.0, 0.14, -0.14, 0.25, -0.25, 0.38, -0.38, 0.55, -0.55)
_ALONG = np.linspace(0, 1, 81)


class Diagram(NamedTuple):
    """What a picture shows of any kind of automaton."""

    ringed: Sequence[bool]  # whether each state has a second ring
    edges: Sequence[tuple[int, str, int]]  # source, label and target
    captions: Sequence[str] | None = None  # a text beside each state
    stacked: bool = False  # whether each label of an arrow has a line to itself
    starts: Sequence[int] = (0,)


def check_size(states: int, arrows: int = 0) -> None:
    """Refuse what no picture can show."""
    if states > MAX_STATES or arrows > MAX_ARROWS:
        raise LimitError(f"a drawing has at most {MAX_STATES} states and {MAX_ARROWS:,} arrows; write DOT instead")


def draw(diagram: Diagram, path: PathLike | None = None) -> Figure:
    """The picture, which is also saved if there is a path."""
    kind, figure = "" if path is None else plot_format(path), _figure(diagram)
    if path is not None:
        write_atomically(path, _rendered(figure, kind))
    return figure


def svg(diagram: Diagram) -> str:
    """The picture as SVG text."""
    return _rendered(_figure(diagram), "svg").decode()


def _rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=min(150, 6000 / max(figure.get_size_inches())), bbox_inches="tight")
    return buffer.getvalue()


def _figure(diagram: Diagram) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle, FancyArrowPatch

    arrows = defaultdict(list)
    for source, label, target in diagram.edges:
        arrows[source, target].append(label)
    check_size(len(diagram.ringed), len(arrows))
    labels = {pair: _label(symbols, "\n" if diagram.stacked else ", ") for pair, symbols in arrows.items()}
    widest = max((len(line) for label in labels.values() for line in label.split("\n")), default=0)
    places = _layout(len(diagram.ringed), list(arrows)) * (1.15 + (0.09 if diagram.stacked else 0.04) * widest)
    curves, spots = _curves(places, list(arrows), diagram.starts)
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal")
    axes.set_axis_off()
    text: dict[str, Any] = {"ha": "center", "va": "center", "color": _INK, "parse_math": False, "usetex": False}
    for state, place in enumerate(places):
        for radius in (_RADIUS, 0.8 * _RADIUS)[: 1 + diagram.ringed[state]]:
            fill = _FILL if diagram.ringed[state] else "white"
            axes.add_patch(Circle(_xy(place), radius, facecolor=fill, edgecolor=_INK, zorder=3))
        axes.text(*_xy(place), str(state), fontsize=9, zorder=4, **text)
        if diagram.captions and diagram.captions[state]:
            caption = _label([diagram.captions[state]], "")
            axes.text(
                *_xy(spots[state]), caption, fontsize=9, style="italic", **{**text, **_away(spots[state] - place)}
            )
    for pair, curve in curves.items():
        axes.plot(curve.real[:-1], curve.imag[:-1], color=_INK, linewidth=0.9)
        head: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 11, "shrinkA": 0, "shrinkB": 0, "linewidth": 0.5}
        tail = curve[-1] + 0.07 * np.exp(
            1j * np.angle(curve[np.argmin(abs(abs(curve - curve[-1])[-20:] - 0.07)) - 20] - curve[-1])
        )
        axes.add_patch(FancyArrowPatch(_xy(tail), _xy(curve[-1]), color=_INK, **head))
        if pair in labels:
            spot = curve[len(curve) // 2 if pair[0] == pair[1] else len(curve) * 2 // 5]
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            alignment = {}
            if len(labels[pair]) > 2 and pair[0] == pair[1]:
                alignment = _away(spot - places[pair[0]])
            elif len(labels[pair]) > 2 and pair[::-1] in labels:
                alignment = _away(spot - (0.6 * curve[0] + 0.4 * curve[-1]))
            axes.text(*_xy(spot), labels[pair], fontsize=9, bbox=box, zorder=5, **{**text, **alignment})
    points = np.concatenate([places, *curves.values()])
    (left, right), (low, high) = ((part.min() - 0.3, part.max() + 0.3) for part in (points.real, points.imag))
    axes.set(xlim=(left, right), ylim=(low, high))
    figure.set_size_inches(right - left, high - low)
    return figure


def _layout(states: int, arrows: list[tuple[int, int]]) -> np.ndarray:
    """Distances on the page follow those in the graph, with the start on the left."""
    import networkx

    graph = networkx.empty_graph(states)
    graph.add_edges_from(pair for pair in arrows if pair[0] != pair[1])
    graph.add_edges_from([(0, min(part)) for part in networkx.connected_components(graph) if 0 not in part])
    if states < 3:
        return np.arange(states, dtype=complex)
    found = networkx.kamada_kawai_layout(graph)
    places = np.array([complex(*found[state]) for state in range(states)])
    places -= places.mean()
    places *= np.exp(-0.5j * np.angle((places**2).sum()))  # the long axis lies flat
    places *= -1 if places[0].real > 0 else 1
    gaps = abs(places[:, None] - places) + np.diag(np.full(states, np.inf))
    return places / max(np.quantile(gaps.min(axis=1), 0.1), 0.02)


def _curves(
    places: np.ndarray, arrows: list[tuple[int, int]], starts: Sequence[int]
) -> tuple[dict[tuple[int, int], np.ndarray], list[complex]]:
    """Points along each arrow, and a free spot beside each state.

    An arrow bends no more than it must to miss other states. One from -1 marks a start.
    """
    curves, present = {}, set(arrows)
    taken: dict[int, list[float]] = defaultdict(list)  # the directions in which arrows meet each state
    for source, target in arrows:
        if source != target:
            begin, end, others = places[source], places[target], np.delete(places, [source, target])
            bends = [bend for bend in _BENDS if bend > 0 or (target, source) not in present]
            options = [begin + (end - begin) * (_ALONG + 2j * bend * _ALONG * (1 - _ALONG)) for bend in bends]
            curve = max(options, key=lambda curve: abs(curve[:, None] - others).min(initial=1.7 * _RADIUS))
            curves[source, target] = curve = _outside(curve, begin, end)
            taken[source].append(np.angle(curve[0] - begin))
            taken[target].append(np.angle(curve[-1] - end))
    for state in starts:
        curves[-1, state] = places[state] + _free_direction(taken[state], np.pi) * _RADIUS * (2.7 - 1.7 * _ALONG)
    for state in (source for source, target in arrows if source == target):
        centre, heading = places[state], _free_direction(taken[state], np.pi / 2)
        ring = centre + heading * _RADIUS * (1.4 - 0.8 * np.exp(2j * np.pi * _ALONG))
        curves[state, state] = _outside(ring, centre, centre)
    free = [_free_direction(taken[state], -np.pi / 2) for state in range(len(places))]
    return curves, list(places + 1.2 * _RADIUS * np.array(free))


def _outside(curve: np.ndarray, begin: complex, end: complex) -> np.ndarray:
    """The part of a curve between the rims of two states."""
    fine = np.interp(np.linspace(0, 1, 2000), _ALONG, curve)
    clear = fine[(abs(fine - begin) >= _RADIUS) & (abs(fine - end) >= _RADIUS)]
    clear = clear if len(clear) else fine
    return clear[np.round(_ALONG * (len(clear) - 1)).astype(int)]


def _free_direction(taken: list[float], preferred: float) -> complex:
    """The direction nearest the preferred one that keeps clear of those taken. It is then taken too."""
    angles = preferred + np.pi / 12 * np.array(sorted(range(-12, 12), key=abs))
    clearance = abs(np.angle(np.exp(1j * (angles[:, None] - taken)))).min(axis=1, initial=1.3)
    taken.append(angles[clearance.argmax()])
    return np.exp(1j * taken[-1])


def _away(direction: complex) -> dict[str, str]:
    """The alignment that leads a text in this direction from its spot."""
    unit = direction / (abs(direction) or 1)
    return {
        "ha": "center" if abs(unit.real) < 0.4 else "left" if unit.real > 0 else "right",
        "va": "center" if abs(unit.imag) < 0.4 else "bottom" if unit.imag > 0 else "top",
    }


def _label(symbols: list[str], between: str) -> str:
    shown = [symbol if symbol.isprintable() and symbol.strip(" ,") == symbol else repr(symbol) for symbol in symbols]
    shown = [symbol if len(symbol) <= 32 else symbol[:31] + "…" for symbol in shown]
    return between.join(shown if len(shown) <= 5 else [*shown[:3], f"+{len(shown) - 3} more"])


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
