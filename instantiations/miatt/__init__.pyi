from .estimator import CrowdClassifier as CrowdClassifier
from .evaluation.assessment import Assessment as Assessment, assess as assess, generate as generate
from .evaluation.facts import evaluate as evaluate, evaluate_masks as evaluate_masks
from .evaluation.report import Report as Report
from .evaluation.rubric import Rubric as Rubric
from .fitting import fit as fit
from .formats import read_labels as read_labels, read_predictions as read_predictions
from .labels import Labels as Labels
from .masks import Masks as Masks, read_images as read_images, read_masks as read_masks
from .model import Model as Model, load as load
from .plots import plot_masks as plot_masks
from .reliability.crowds import simulate as simulate
from .training.losses import Loss as Loss
from .training.segmenting import MaskModel as MaskModel, fit_masks as fit_masks
