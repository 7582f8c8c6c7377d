import math

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist, directed_hausdorff

from algebra import Task, reference
from instantiations import collage
from instantiations.collage import Maps, Polygon, Raster, draw
from instantiations.collage.distances import DISTANCES
from instantiations.collage.pictures import UNIT_WINDOW
from instantiations.collage.problems import PAPER_F, SHAPES, random_maps

tri, sq, ell = map(Polygon, SHAPES.values())


def pair(seed):
    rng = np.random.default_rng(seed)
    return random_maps(2, rng)(ell, tri), random_maps(3, rng)(sq, tri, ell)


def shifted(picture, x, y):
    return Maps([[[1, 0, x], [0, 1, y]]])(picture)


@pytest.mark.parametrize("seed", range(2))
def test_symmetric_difference(truth, seed):
    one, other = pair(seed)
    exact = 2 * truth.area(one, other) - truth.area(one) - truth.area(other)
    assert collage.symmetric_difference(one, other) == pytest.approx(exact, abs=1e-8)
    assert collage.symmetric_difference(draw(one, UNIT_WINDOW, 128), other) == pytest.approx(exact, abs=2e-3)


@pytest.mark.parametrize("seed", range(2))
def test_hausdorff(truth, seed):
    a, b = (points[inside] for inside, points in (truth.samples(own, UNIT_WINDOW, 300) for own in pair(seed)))
    expected = max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])
    assert collage.hausdorff(*pair(seed)) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("seed", range(2))
def test_earth_mover_against_the_linear_program(seed):
    one, other = (draw(own, UNIT_WINDOW, 12) for own in pair(seed))
    masses = [own.cover[own.cover > 0].astype(float) / own.cover.sum(dtype=float) for own in (one, other)]
    costs = cdist(*(np.argwhere(own.cover > 0) / 10 for own in (one, other)))
    m, n = costs.shape
    sums = np.vstack([np.kron(np.eye(m), np.ones(n)), np.kron(np.ones(m), np.eye(n))])
    expected = linprog(costs.ravel(), A_eq=sums[1:], b_eq=np.concatenate(masses)[1:]).fun
    assert collage.earth_mover(one, other) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("distance", [collage.earth_mover, collage.hausdorff])
@pytest.mark.parametrize("length", [0.1, 2])
def test_a_shift_is_as_far_as_it_is_long(distance, length):
    assert distance(sq, shifted(sq, 0.6 * length, 0.8 * length)) == pytest.approx(length, rel=0.03)


def test_smooth_distance(truth):
    one, other = pair(4)
    difference = truth.samples(one, UNIT_WINDOW, 512)[0] * 1.0 - truth.samples(other, UNIT_WINDOW, 512)[0]
    squares = []
    for n in (4, 8, 16, 32):
        weights = (1 - np.abs((np.arange(512) + 0.5) * n / 512 - np.arange(n + 1)[:, None])).clip(0) * n / 512
        squares.append(np.square(weights @ difference @ weights.T).sum() / n**2)
    found = collage.smooth_distance(draw(one, UNIT_WINDOW, 256), other)
    assert found == pytest.approx(math.sqrt(np.mean(squares)), rel=0.005)


def test_only_the_smooth_distance_pulls_disjoint_pictures():
    small = Maps([np.eye(2, 3) / 10])(sq)
    target = draw(shifted(small, 0.3, 0.3), UNIT_WINDOW, 120)
    near, far = shifted(small, 0.42, 0.3), shifted(small, 0.6, 0.3)
    assert collage.symmetric_difference(target, near) == pytest.approx(collage.symmetric_difference(target, far))
    assert collage.smooth_distance(target, near) < 0.99 * collage.smooth_distance(target, far)


@pytest.mark.parametrize("name", DISTANCES)
def test_each_is_an_operator_of_the_algebra(name):
    template = collage.Template(SHAPES, {"F": PAPER_F}, name)
    image = draw(template.picture("F[tri, sq, ell, sq]"), UNIT_WINDOW, 32)
    examples = [template.example(term, image) for term in ("F[tri, sq, ell, sq]", "F[sq, tri, ell, tri]")]
    assert isinstance(template.task, Task)
    same, other = template.task.evaluate(examples).values
    assert same == pytest.approx(0, abs=1e-6) and other > 0.01
    assert reference.total(template.task, examples) == pytest.approx(other / 2, abs=1e-6)


def test_nothing_is_infinitely_far_from_something():
    empty = Raster(np.zeros((8, 8)))
    assert collage.hausdorff(empty, tri) == collage.earth_mover(empty, tri) == math.inf
