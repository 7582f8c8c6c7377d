import itertools
from fractions import Fraction

import numpy as np
import pytest
from matplotlib.path import Path

from instantiations import collage


class Truth:
    """The definitions, written without the product's geometry."""

    @staticmethod
    def polygons(picture):
        if not picture.parts:
            return [picture.corners]
        pairs = zip(picture.maps.matrices, picture.parts, strict=True)
        return [own @ m[:, :2].T + m[:, 2] for m, part in pairs for own in Truth.polygons(part)]

    @staticmethod
    def samples(picture, window, count):
        """Whether each point of a grid lies in the picture, top row first; and the points."""
        x0, y0, x1, y1 = window
        steps = (np.arange(count) + 0.5) / count
        points = np.stack(np.meshgrid(x0 + steps * (x1 - x0), y1 - steps * (y1 - y0)), axis=-1).reshape(-1, 2)
        inside = np.any([Path(own).contains_points(points) for own in Truth.polygons(picture)], axis=0)
        return inside.reshape(count, count), points.reshape(count, count, 2)

    @staticmethod
    def area(*pictures):
        """Exactly, in fractions: between two heights at which edges end or cross, the width is linear."""
        polygons = [[tuple(map(Fraction, p)) for p in own.tolist()] for q in pictures for own in Truth.polygons(q)]
        edges = [[(a, b) for a, b in zip(own, own[1:] + own[:1], strict=True) if a[1] != b[1]] for own in polygons]
        lines = [((b[0] - a[0]) / (b[1] - a[1]), a, b) for own in edges for a, b in own]
        heights = {p[1] for own in polygons for p in own}
        for s, a, b in lines:
            crossings = ((c[0] - a[0] + s * a[1] - u * c[1]) / (s - u) for u, c, _ in lines if u < s)
            heights |= {h for h in crossings if min(a[1], b[1]) < h < max(a[1], b[1])}
        heights, total = sorted(heights), 0.0
        for low, high in itertools.pairwise(heights):
            y, spans, reach = (low + high) / 2, [], -np.inf
            for own in edges:
                cut = [(a, b) for a, b in own if (a[1] < y) != (b[1] < y)]
                xs = sorted(float(a[0] + (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1])) for a, b in cut)
                spans += zip(xs[::2], xs[1::2], strict=True)
            for left, right in sorted(spans):
                total, reach = total + max(right - max(left, reach), 0) * float(high - low), max(reach, right)
        return total


@pytest.fixture(scope="session")
def truth():
    return Truth


@pytest.fixture
def brief(monkeypatch):
    """For a fit that cannot reach its pictures, in a test that is not about how near it gets."""
    monkeypatch.setattr("instantiations.collage.landscapes._DIRECT_WORK", 0)


@pytest.fixture
def examples_file(tmp_path):
    puzzle = collage.paper_puzzle(64)
    collage.write_examples(tmp_path / "e.json", puzzle.template, puzzle.examples)
    return tmp_path / "e.json"
