"""Collages: pictures made of affine copies of other pictures, and learning those maps from images."""

import importlib
from typing import TYPE_CHECKING, Any

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.collage.distances import earth_mover, hausdorff, iou, smooth_distance, symmetric_difference
    from instantiations.collage.drawing.files import svg, write_picture
    from instantiations.collage.drawing.pixels import area, draw
    from instantiations.collage.family import AffineMaps
    from instantiations.collage.fitting import fit, fit_self_similar
    from instantiations.collage.formats import read_examples, read_picture, write_examples
    from instantiations.collage.model import Model, load
    from instantiations.collage.pictures import Collage, Maps, Picture, Polygon, Raster
    from instantiations.collage.problems import Puzzle, paper_grammar, paper_puzzle, random_puzzle
    from instantiations.collage.template import Pictures, Template, x

__all__ = [
    "AffineMaps",
    "Collage",
    "Maps",
    "Model",
    "Picture",
    "Pictures",
    "Polygon",
    "Puzzle",
    "Raster",
    "Template",
    "area",
    "draw",
    "earth_mover",
    "fit",
    "fit_self_similar",
    "hausdorff",
    "iou",
    "load",
    "paper_grammar",
    "paper_puzzle",
    "random_puzzle",
    "read_examples",
    "read_picture",
    "smooth_distance",
    "svg",
    "symmetric_difference",
    "write_examples",
    "write_picture",
    "x",
]

_MODULES = {
    "distances": ["earth_mover", "hausdorff", "iou", "smooth_distance", "symmetric_difference"],
    "drawing.files": ["svg", "write_picture"],
    "drawing.pixels": ["area", "draw"],
    "family": ["AffineMaps"],
    "fitting": ["fit", "fit_self_similar"],
    "formats": ["read_examples", "read_picture", "write_examples"],
    "model": ["Model", "load"],
    "pictures": ["Collage", "Maps", "Picture", "Polygon", "Raster"],
    "problems": ["Puzzle", "paper_grammar", "paper_puzzle", "random_puzzle"],
    "template": ["Pictures", "Template", "x"],
}
_load = lazy(globals(), _MODULES)


def __getattr__(name: str) -> Any:
    found = _load(name)
    importlib.import_module(f"{__name__}.display")
    return found
