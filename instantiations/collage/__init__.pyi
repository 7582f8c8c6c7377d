from .distances import (
    earth_mover as earth_mover,
    hausdorff as hausdorff,
    iou as iou,
    smooth_distance as smooth_distance,
    symmetric_difference as symmetric_difference,
)
from .drawing.files import svg as svg, write_picture as write_picture
from .drawing.pixels import area as area, draw as draw
from .family import AffineMaps as AffineMaps
from .fitting import fit as fit, fit_self_similar as fit_self_similar
from .formats import read_examples as read_examples, read_picture as read_picture, write_examples as write_examples
from .model import Model as Model, load as load
from .pictures import Collage as Collage, Maps as Maps, Picture as Picture, Polygon as Polygon, Raster as Raster
from .problems import (
    Puzzle as Puzzle,
    paper_grammar as paper_grammar,
    paper_puzzle as paper_puzzle,
    random_puzzle as random_puzzle,
)
from .template import Pictures as Pictures, Template as Template, x as x
