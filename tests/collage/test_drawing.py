import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from PIL import Image

from algebra import InputError, LimitError
from instantiations.collage import Maps, Polygon, Raster, area, draw, paper_grammar, svg, write_picture
from instantiations.collage.drawing import samples
from instantiations.collage.drawing.layout import Layout
from instantiations.collage.drawing.samples import sampled
from instantiations.collage.pictures import UNIT_WINDOW
from instantiations.collage.problems import PAPER_F, SHAPES, SIERPINSKI, random_maps

tri, sq, ell = map(Polygon, SHAPES.values())


def random_picture(seed):
    f = random_maps(3, np.random.default_rng(seed))
    return f(ell, f(sq, tri, ell), tri)


@pytest.mark.parametrize("seed", range(3))
def test_the_area_of_a_union_is_exact(truth, seed):
    assert area(random_picture(seed)) == pytest.approx(truth.area(random_picture(seed)), abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_edges_and_corners_may_coincide(truth, seed):
    rng = np.random.default_rng(seed)  # halves and wholes, with flattened and repeated maps among them
    picture = Maps(rng.integers(-1, 2, (4, 2, 3)) / 2)(*rng.choice([tri, sq], 4))
    assert area(picture) == pytest.approx(truth.area(picture), abs=1e-9)
    assert draw(picture, (-2, -2, 2, 2), 16).cover.sum() / 16 == pytest.approx(truth.area(picture), abs=1e-5)


@pytest.mark.parametrize("window", [UNIT_WINDOW, (0.3, 0.2, 0.7, 0.9)])
def test_each_pixel_is_the_share_that_is_covered(truth, window):
    picture = random_picture(7)
    shares = truth.samples(picture, window, 480)[0].reshape(12, 40, 12, 40).mean(axis=(1, 3))
    assert draw(picture, window, (12, 12)).cover == pytest.approx(shares, abs=0.015)


@pytest.mark.parametrize("maps", [random_maps(4, np.random.default_rng(1)), PAPER_F])
def test_canvases_for_shared_parts_agree_with_the_exact_drawing(maps):
    picture = maps.nested(tri, 6)
    assert len(Layout(picture).canvases(UNIT_WINDOW, (512, 512))) > 1
    exact, estimate = draw(picture, UNIT_WINDOW, 32).cover, sampled(picture, UNIT_WINDOW, (32, 32))
    assert np.abs(exact - estimate).max() < 0.15 and estimate.sum() == pytest.approx(exact.sum(), rel=0.03)


def test_skipping_plain_tiles_changes_no_sample(monkeypatch):
    picture = Maps(random_maps(4, np.random.default_rng(2)).matrices * [1.7, 1.7, 1]).nested(ell, 8)
    skipped, summary = sampled(picture, (-1, -1, 2, 2), (31, 45)), samples._summary
    monkeypatch.setattr(samples, "_summary", lambda source: summary(np.full_like(source, 128)))
    assert 0.1 < skipped.mean() < 0.9 and (skipped == sampled(picture, (-1, -1, 2, 2), (31, 45))).all()


def test_a_million_leaves_and_far_more():
    picture = PAPER_F.nested(tri, 10)
    assert picture.leaves > 10**6
    assert (
        sum(len(maps) for canvas in Layout(picture).canvases(UNIT_WINDOW, (512, 512)) for _, maps in canvas.pieces)
        < 500
    )
    assert draw(picture, (0, 0, 1, 1), 32).cover.mean() == pytest.approx(0.5, abs=0.01)
    assert draw(PAPER_F.nested(sq, 40), (0, 0, 1, 1), 32).cover.min() == 1
    assert draw(SIERPINSKI.nested(tri, 11), (0, 0, 1, 1), 64).cover.mean() == pytest.approx(0.75**11 / 2, rel=0.05)
    assert len(svg(picture)) < 5000


def test_a_deep_term():
    picture = Maps([[[0, -1, 1], [1, 0, 0]]]).nested(ell, 10_000)
    assert draw(picture, UNIT_WINDOW, 16).cover == pytest.approx(draw(ell, UNIT_WINDOW, 16).cover, abs=1e-6)


def test_an_image_may_be_a_leaf():
    image = draw(ell, UNIT_WINDOW, 128)
    drawn, exact = (draw(PAPER_F(own, own, sq, own), UNIT_WINDOW, 32).cover for own in (image, ell))
    assert np.abs(drawn - exact).max() < 0.1


def test_png_is_dark_on_light_with_y_upwards(tmp_path):
    write_picture(tri, tmp_path / "a.png", (0, 0, 2, 1), 4)
    assert (
        np.abs(np.asarray(Image.open(tmp_path / "a.png")) - [[127.5, 255, 255, 255], [0, 127.5, 255, 255]]).max() <= 0.5
    )


def test_svg_holds_the_same_polygons(truth):
    picture = random_picture(3)
    root = ElementTree.fromstring(svg(picture, (0, 0, 1, 1), 100))
    defined = {"#" + element.get("id"): element for element in root[0]}

    def polygons(use):
        matrix = np.array(re.findall(r"[-+.\de]+", use.get("transform")), float).reshape(3, 2)
        used = defined[use.get("{http://www.w3.org/1999/xlink}href")]
        inner = [p for own in used for p in polygons(own)] or [
            np.array(used.get("points").split(), float).reshape(-1, 2)
        ]
        return [own @ matrix[:2] + matrix[2] for own in inner]

    expected = np.concatenate(truth.polygons(picture)) * [100, -100] + [0, 100]
    assert np.concatenate(polygons(root[-1])) == pytest.approx(expected, abs=1e-6)


def test_the_papers_grammar_draws(truth):
    grammar, template = paper_grammar()
    assert template.term("F[C, C, C, C]") not in grammar
    picture = template.picture(grammar.sample(1, max_depth=3, seed=1)[0])
    assert area(picture) == pytest.approx(truth.samples(picture, (0, 0, 1, 1), 320)[0].mean(), abs=0.01)


@pytest.mark.parametrize(
    ("corners", "message"),
    [
        ([[0, 0], [1, 1], [1, 0], [0, 1]], "crosses"),
        ([[0, 0], [1, 1], [2, 2], [2, 0], [1, 1], [0, 2]], "crosses"),
        ([[0, 0], [1, 1], [2, 2]], "no area"),
        ([[0, 0], [1], [0, 1]], "list of corners"),
        ([[0, 0], [1, float("nan")], [0, 1]], "list of corners"),
    ],
)
def test_bad_polygons(corners, message):
    with pytest.raises(InputError, match=message):
        Polygon(corners)


def test_a_polygon_may_be_closed_and_clockwise():
    assert area(Polygon([[0, 0], [0, 1], [0, 1], [2, 1], [2, 0], [1, 0], [0, 0]])) == pytest.approx(2)


def test_refusals():
    with pytest.raises(LimitError, match="4,096"):
        draw(tri, size=10**6)
    with pytest.raises(LimitError, match="enlarge"):
        draw(Maps([10 * np.eye(2, 3)]).nested(tri, 400), UNIT_WINDOW)
    with pytest.raises(LimitError, match="larger than the window"):
        draw(Maps(random_maps(4, np.random.default_rng(0)).matrices * [4, 4, 1]).nested(sq, 30), UNIT_WINDOW)
    with pytest.raises(InputError, match="0 to 1"):
        Raster([[0, 255]])
