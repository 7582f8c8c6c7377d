import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from algebra import DoubtWarning, InputError, Interrupted, LimitError
from instantiations import collage
from instantiations.collage import Maps, Polygon, Puzzle, Raster, Template, draw, fit, random_puzzle
from instantiations.collage.learning.forest import Forest
from instantiations.collage.learning.polygons import Polygons
from instantiations.collage.learning.stages import Blur
from instantiations.collage.learning.targets import Target
from instantiations.collage.pictures import UNIT_WINDOW, carry, compose, inverse
from instantiations.collage.problems import PAPER_F, SHAPES, SIERPINSKI, random_attractor, random_maps, random_term
from instantiations.collage.self_similar.copies import Cloud
from instantiations.collage.self_similar.extent import Extent
from instantiations.collage.template import nested

pytestmark = pytest.mark.filterwarnings("ignore::algebra.DoubtWarning")
STORED = Path(__file__).parent / "stored"
FERN = np.array(
    [
        [[0, 0, 0], [0, 0.16, 0]],
        [[0.85, 0.04, 0], [-0.04, 0.85, 1.6]],
        [[0.2, -0.26, 0], [0.23, 0.22, 1.6]],
        [[-0.15, 0.28, 0], [0.26, 0.24, 0.44]],
    ]
)
TWO = random_maps(2, np.random.default_rng(2))


def learned(puzzle, **options):
    return fit(puzzle.template, puzzle.examples, **options)


def slopes(stage, point):
    return np.array([(stage(point + d).loss - stage(point - d).loss) / 4e-6 for d in 1e-6 * np.eye(len(point))])


@pytest.mark.parametrize("cells", [(5, 7), None])
def test_the_gradient_is_that_of_the_loss_with_overlaps_mirrors_and_a_cropping_window(cells):
    rng, (tri, sq, ell) = np.random.default_rng(0), map(Polygon, SHAPES.values())
    hole = Maps(np.zeros((3, 2, 3)))
    picture = hole(TWO(ell, hole(sq, tri, ell)), ell, hole(tri, sq, sq))
    targets = [Target.of(0, picture, draw(TWO(sq, ell), (0.2, 0.1, 0.8, 0.9), 24))]
    framed = Polygons({"F": hole}, targets, None)
    stage, point = Blur(framed, targets, Forest([picture], framed.offsets), cells, 0), framed.start(rng)
    point[-1] = 1e-12
    assert stage(point).gradient[:-1] == pytest.approx(slopes(stage, point)[:-1], abs=1e-4)


@pytest.mark.parametrize("fine", [False, True])
def test_the_gradient_of_a_picture_against_its_copies(fine):
    rng = np.random.default_rng(0)
    stage, point = Cloud(rng.uniform(-0.5, 0.5, (50, 2)), rng.random(50), 6, fine), rng.uniform(-0.3, 0.3, 19)
    assert stage(point).gradient == pytest.approx(slopes(stage, point), abs=1e-4)


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"depths": (2,), "size": 96},
        {"arities": (2, 3), "depths": (1, 2), "size": 64},
        {"flipped": 0.05},
        {"arities": (1,), "examples": 6, "size": 40},
    ],
    ids=str,
)
def test_random_problems(kind):
    puzzle = random_puzzle(1, **kind)
    model = learned(puzzle)
    assert model.reached and not model.open and not model.doubts
    assert puzzle.error(model.maps) < 0.005 and puzzle.unseen_iou(model.result.algebra, 2) > 0.95


def test_the_papers_four_examples():
    with pytest.warns(DoubtWarning, match="maps 2, 3, 4 of F can be turned") as caught:
        model = learned(collage.paper_puzzle())
    assert len(caught) == 1 and model.doubts == model.result.doubts
    assert model.reached and model.residual < 1e-3
    assert model.maps["F"] == pytest.approx(PAPER_F.matrices, abs=1e-3)
    # A triangle and a square have a mirror in common, and only the first map is ever given anything else.
    assert model.open == [{"operator": "F", "maps": [2, 3, 4], "why": "symmetry"}]


def test_under_a_known_operator_and_in_other_units():
    truth = Template(
        {name: 80 * np.array(own) + 500 for name, own in SHAPES.items()},
        {"K": [[[0, 2, 0], [2, 0, 9]]], "F": [[[0.5, 0.1, 180], [0, -0.4, 740]]]},
    )
    terms = [f"K[F[{name}]]" for name in SHAPES]
    examples = [(term, draw(truth.picture(term), (940, 990, 1120, 1110), 90)) for term in terms]
    model = fit(Template(truth.shapes, {**truth.operators, "F": 1}), examples)
    assert model.reached and model.maps["F"] == pytest.approx(truth.operators["F"].matrices, abs=1e-2)
    assert model.predict("tri", 30).cover.shape == (20, 30)


@pytest.mark.parametrize("style", ["jagged", "colours.jpg", "transparent"])
def test_images_from_another_program(truth, tmp_path, style):
    puzzle, examples, times = random_puzzle(3, arities=(3,)), [], 1 if style == "jagged" else 4
    for term, _ in puzzle.examples:
        mask = Image.new("L", (192 * times,) * 2)
        for corners in truth.polygons(puzzle.truth.picture(term)):
            ImageDraw.Draw(mask).polygon(((corners * [1, -1] + [0.1, 1.1]) * 160 * times).ravel().tolist(), 255)
        ink, paper = {"jagged": ("black", "white"), "transparent": ("white", (0, 0, 0, 0))}.get(
            style, ("teal", "linen")
        )
        image = Image.composite(*(Image.new("RGBA", (192, 192), own) for own in (ink, paper)), mask.reduce(times))
        path = tmp_path / (style if "." in style else "a.png")
        (image.convert("RGB") if "." in style else image).save(path)
        examples.append((term, collage.read_picture(path, UNIT_WINDOW)))
    model = fit(puzzle.template, examples)
    assert model.reached and puzzle.error(model.maps) < (0.01 if style == "jagged" else 0.003)


@pytest.mark.parametrize(
    ("operators", "terms", "entry"),
    [
        ({"F": TWO}, ["F[ell, ell]", "F[tri, tri]"], ("F", [1, 2], "order")),
        ({"F": TWO}, ["F[ell, sq]", "F[tri, sq]"], ("F", [2], "symmetry")),
        ({"F": TWO, "G": TWO}, ["F[ell, sq]", "F[tri, ell]"], ("G", [1, 2], "unused")),
        (
            {"F": [[[0.8, 0, 0], [0, 0.8, 0]], [[0.1, 0, 0.1], [0, 0.1, 0.1]]]},
            ["F[ell, sq]", "F[tri, ell]"],
            ("F", [2], "free"),
        ),
    ],
)
def test_what_the_examples_leave_open(operators, terms, entry):
    model = learned(Puzzle.of(Template(SHAPES, operators), list(operators), terms, 64))
    assert model.reached and [tuple(own.values()) for own in model.open] == [entry]
    assert f"of {entry[0]} " in model.warnings()[0]


def test_a_wrong_picture_is_named(brief):
    puzzle = random_puzzle(2, arities=(2,), size=48)
    puzzle.examples[5] = (puzzle.examples[5][0], draw(Polygon(SHAPES["sq"]), UNIT_WINDOW, 48))
    model = learned(puzzle, starts=2)
    assert not model.reached and model.result.notes["missed"] == [5]
    assert "did not reach the picture of example 5" in model.warnings()[0]


def test_where_no_maps_draw_the_pictures_each_distance_is_minimised():
    """One square is to cover a block and a far smaller one. The area ignores the small one, and Hausdorff cannot."""
    cover = np.zeros((32, 32))
    cover[4:16, 4:16] = cover[26:29, 26:29] = 1
    image, names = Raster(cover), ["symmetric_difference", "hausdorff", "smooth_distance"]
    models = [fit(Template(SHAPES, {"F": 1}, name), [("F[sq]", image)], starts=1) for name in names]
    table = np.array([[getattr(collage, name)(image, model.picture("F[sq]")) for name in names] for model in models])
    assert table.min(axis=0) == pytest.approx([model.residual for model in models], rel=1e-3)
    assert table[0, 0] == pytest.approx(9 * (1.2 / 32) ** 2, rel=0.05) and table[1, 1] < 0.5 * table[2, 1]


def test_the_distance_is_lowered_after_every_picture_is_reached():
    """A speck counts as noise beside so large a square, but it rules the Hausdorff distance."""
    cover = np.zeros((64, 64))
    cover[8:40, 8:40] = cover[50, 50] = 1
    by_area, by_gap = (
        fit(Template(SHAPES, {"F": 1}, name), [("F[sq]", Raster(cover))])
        for name in ("symmetric_difference", "hausdorff")
    )
    assert by_area.reached and by_area.residual == pytest.approx((1.2 / 64) ** 2, rel=0.05)
    assert by_gap.residual < 0.7 * collage.hausdorff(Raster(cover), by_area.picture("F[sq]"))
    assert "these others are nearer by the distance" in by_gap.doubts[0]


def test_under_noise_no_small_step_lowers_the_symmetric_difference():
    puzzle, rng = random_puzzle(4, arities=(2,), examples=6, size=48, flipped=0.05), np.random.default_rng(0)
    model = learned(puzzle)
    examples = list(model.result.examples.parts)
    for step in 0.002 * rng.standard_normal((12, 2, 2, 3)):
        moved = puzzle.template.algebra.fill(F=Maps(model.maps["F"] + step))
        assert model.reached and puzzle.template.task.value(examples, moved) > model.residual


def test_faint_ink_is_not_fitted_by_an_empty_picture():
    puzzle = random_puzzle(1, arities=(2,), examples=6, size=64)
    model = fit(puzzle.template, [(term, Raster(0.05 + 0.3 * image.cover)) for term, image in puzzle.examples])
    assert puzzle.error(model.maps) < 0.002 and model.residual < 0.002 and model.result.notes["iou"] > 0.99


def test_the_two_fits_of_one_picture_resume_from_one_checkpoint(tmp_path, brief):
    image, options = draw(SIERPINSKI.nested(Polygon(SHAPES["tri"]), 4), UNIT_WINDOW, 64), {"checkpoint": tmp_path / "c"}
    collage.fit_self_similar(image, 3, seconds=0, starts=1, **options)
    resumed = collage.fit_self_similar(image, 3, resume=True, starts=1, **options)
    assert np.array_equal(resumed.maps["F"], collage.fit_self_similar(image, 3, starts=1).maps["F"])
    assert not list(tmp_path.iterdir())


def test_fit_and_predict_take_the_same_files(examples_file, tmp_path, brief):
    model = fit(examples_file, distance="hausdorff")
    drawn, (_, examples) = model.predict(str(examples_file)), collage.read_examples(examples_file)
    assert min(collage.iou(one, image) for one, (_, image) in zip(drawn, examples, strict=True)) > 0.99
    collage.write_picture(SIERPINSKI.nested(Polygon(SHAPES["tri"]), 4), path := tmp_path / "s.png", UNIT_WINDOW, 64)
    assert collage.iou(collage.read_picture(path), fit(path, maps=3, starts=1).predict(path)) > 0.6
    with pytest.raises(InputError, match="one image needs `maps`"):
        fit(path)


def test_ctrl_c_carries_the_model():
    class Pressing(collage.AffineMaps):
        def landscape(self, problem):
            signal.raise_signal(signal.SIGINT)
            return super().landscape(problem)

    with pytest.raises(Interrupted) as stop:
        fit(Template(SHAPES, {"F": 4}, family=Pressing()), random_puzzle(0, size=32).examples)
    assert [doubt.kind for doubt in stop.value.result.doubts] == ["not reached", "unfinished"]


def test_static_and_inverted_images_are_not_reached(brief):
    puzzle, rng = random_puzzle(0, arities=(2,), examples=4, size=48), np.random.default_rng(0)
    assert not fit(puzzle.template, [(t, Raster(rng.random((48, 48)))) for t, _ in puzzle.examples], starts=1).reached
    inverted = fit(puzzle.template, [(t, Raster(1 - image.cover)) for t, image in puzzle.examples], starts=1)
    assert not inverted.reached and "light on dark" in inverted.warnings()[-1]


def test_a_huge_example_is_judged_and_the_small_ones_teach(brief):
    truth = Template(SHAPES, {"F": TWO})
    huge = nested(truth.term("F[ell, sq]"), 12)
    puzzle = Puzzle.of(truth, ["F"], ["F[ell, tri]", "F[sq, ell]", "F[ell, ell]"], 64)
    model = fit(puzzle.template, [*puzzle.examples, (huge, puzzle.examples[0][1])], starts=1)
    assert puzzle.error(model.maps) < 1e-3 and model.result.notes["missed"] == [3]
    with pytest.raises(LimitError, match="example 0 has more than 8,192 edges"):
        fit(puzzle.template, [(truth.algebra.symbols["F"](huge, truth.term("sq")), puzzle.examples[0][1])])


def test_sierpinski_from_one_picture():
    model = collage.fit_self_similar(draw(SIERPINSKI.nested(Polygon(SHAPES["tri"]), 5), UNIT_WINDOW, 128), 3)
    assert model.reached and model.result.notes["iou"] > 0.98 and model.result.notes["depth"] == 5
    assert np.abs(model.maps["F"][:, None] - SIERPINSKI.matrices).max(axis=(2, 3)).min(axis=0).max() < 1e-3


def test_four_maps_with_turns_from_one_picture(brief):
    maps, square = random_attractor(2), Polygon(SHAPES["sq"])
    image = draw(maps.nested(square, 5), UNIT_WINDOW, 128)
    model = collage.fit_self_similar(image, 4)
    assert model.reached and collage.iou(image, Maps(model.maps["F"]).nested(square, 5)) > 0.9
    assert not collage.fit_self_similar(image, 2, starts=1).reached


def fern_image():
    """By the chaos game, as ferns are usually drawn."""
    rng, points, image = np.random.default_rng(0), np.zeros((1000, 2)), np.zeros((165, 90))
    for _ in range(200):
        maps = FERN[rng.choice(4, len(points), p=[0.02, 0.84, 0.07, 0.07])]
        points = np.einsum("nij,nj->ni", maps[:, :, :2], points) + maps[:, :, 2]
        image[((10.5 - points[:, 1]) * 15).astype(int), ((points[:, 0] + 3) * 15).astype(int)] = 1
    return Raster(image, (-3, -0.5, 3, 10.5))


def test_a_fern_is_not_reached_until_its_stem_is_in_place():
    image, wrong = fern_image(), FERN.copy()
    wrong[0] = [[0, 0, 1], [0, 0.16, 5]]  # the stem has no area, so the blurred ink is the same
    ink = Target.of(0, image, image).points(image.cover)[0] / 10 - [0, 0.5]
    to_unit = np.array([[0.1, 0, 0], [0, 0.1, -0.5]])
    for maps, reached in ((FERN, True), (wrong, False)):
        assert Extent(ink, ink, 1 / 150).is_that_of(compose(to_unit, compose(maps, inverse(to_unit)))) == reached
    wrong[0] = [[0, 0, -0.6], [0, 0.16, 0]]  # beside its place, from where a descent can find it
    template = Template({}, {"F": 4}, family=collage.AffineMaps(near={"F": Maps(wrong)}))
    result = template.task.fit(template.example(template.algebra.symbols["F"](*[collage.x] * 4), image), starts=1)
    stem = carry(result.algebra["F"].matrices[0], 10 * ink + [0, 5])
    assert np.abs(stem[stem[:, 1].argmin()]).max() < 0.2  # it ends at the fern's foot
    assert {"operator": "F", "maps": [1], "why": "free"} in result.notes["open"]


def test_a_photograph_is_reduced():
    image = draw(Polygon(SHAPES["tri"]), (0, 0, 2, 1), 1200)
    target = Target.of(0, image, Raster(0.1 + 0.7 * image.cover, image.window))
    assert target.shares == pytest.approx(draw(Polygon(SHAPES["tri"]), image.window, 200).cover, abs=1e-3)


def test_bad_examples():
    template, image = Template(SHAPES, {"F": 2}), draw(Polygon(SHAPES["tri"]), UNIT_WINDOW, 16)
    for examples, message in [
        ([("F[tri, sq]", image), ("F[tri]", image)], "example 1: .*F takes 2 arguments, not 1"),
        ([("F[tri, sq]", Raster(np.zeros((20, 20))))], "example 0: its image is blank"),
        ([("F[tri, sq]", image.cover)], "example 0: it must be a pair"),
        ([("F[tri, sq]", Raster(np.ones((20, 20))))], "example 0: its image is ink all over"),
        ([("F[tri, 1]", image)], "example 0: 1 is a value, not a shape"),
        ([("tri", image)], "no example uses F"),
        ([], "no examples"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(template, examples)


def test_resuming_with_other_images_is_refused(tmp_path):
    puzzle, options = random_puzzle(0, arities=(2,), size=32), {"checkpoint": tmp_path / "state"}
    learned(puzzle, seconds=0, **options)
    with pytest.raises(InputError, match="in its examples"):
        fit(puzzle.template, [(term, puzzle.examples[0][1]) for term, _ in puzzle.examples], resume=True, **options)
    assert np.array_equal(learned(puzzle, resume=True, **options).maps["F"], learned(puzzle).maps["F"])


def test_a_stored_model_predicts_as_it_did():
    model, truth = collage.load(STORED / "paper.model"), collage.paper_puzzle(16).truth
    term = random_term(truth, 2, np.random.default_rng(0))
    assert model.reached and [doubt.kind for doubt in model.doubts] == ["open maps"]
    assert model.predict(term).cover == pytest.approx(draw(truth.picture(term), UNIT_WINDOW, 128).cover, abs=0.02)
