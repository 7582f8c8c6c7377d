"""Scene grounding: what words mean, from descriptions that do not say which object is meant."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.scenes.data.annotated import Annotated, Scene
    from instantiations.scenes.data.clevr import read_clevr
    from instantiations.scenes.data.describing import describe
    from instantiations.scenes.data.drawing import draw_scenes
    from instantiations.scenes.data.scoring import score
    from instantiations.scenes.descriptions import Description, Descriptions
    from instantiations.scenes.fitting import fit
    from instantiations.scenes.formats import read_examples, write_examples
    from instantiations.scenes.grounding import ground
    from instantiations.scenes.model import Grounding, Model, load
    from instantiations.scenes.plots import plot_grounding
    from instantiations.scenes.template import Template

__all__ = [
    "Annotated",
    "Description",
    "Descriptions",
    "Grounding",
    "Model",
    "Scene",
    "Template",
    "describe",
    "draw_scenes",
    "fit",
    "ground",
    "load",
    "plot_grounding",
    "read_clevr",
    "read_examples",
    "score",
    "write_examples",
]

__getattr__ = lazy(
    globals(),
    {
        "data.annotated": ["Annotated", "Scene"],
        "data.clevr": ["read_clevr"],
        "data.describing": ["describe"],
        "descriptions": ["Description", "Descriptions"],
        "data.drawing": ["draw_scenes"],
        "fitting": ["fit"],
        "formats": ["read_examples", "write_examples"],
        "grounding": ["ground"],
        "model": ["Grounding", "Model", "load"],
        "plots": ["plot_grounding"],
        "data.scoring": ["score"],
        "template": ["Template"],
    },
)
