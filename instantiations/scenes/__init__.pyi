from .data.annotated import Annotated as Annotated, Scene as Scene
from .data.clevr import read_clevr as read_clevr
from .data.describing import describe as describe
from .data.drawing import draw_scenes as draw_scenes
from .data.scoring import score as score
from .descriptions import Description as Description, Descriptions as Descriptions
from .fitting import fit as fit
from .formats import read_examples as read_examples, write_examples as write_examples
from .grounding import ground as ground
from .model import Grounding as Grounding, Model as Model, load as load
from .plots import plot_grounding as plot_grounding
from .template import Template as Template
