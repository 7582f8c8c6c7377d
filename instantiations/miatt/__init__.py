"""Evaluation and learning with several inaccurate targets."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.miatt.estimator import CrowdClassifier
    from instantiations.miatt.evaluation.assessment import Assessment, assess, generate
    from instantiations.miatt.evaluation.facts import evaluate, evaluate_masks
    from instantiations.miatt.evaluation.report import Report
    from instantiations.miatt.evaluation.rubric import Rubric
    from instantiations.miatt.fitting import fit
    from instantiations.miatt.formats import read_labels, read_predictions
    from instantiations.miatt.labels import Labels
    from instantiations.miatt.masks import Masks, read_images, read_masks
    from instantiations.miatt.model import Model, load
    from instantiations.miatt.plots import plot_masks
    from instantiations.miatt.reliability.crowds import simulate
    from instantiations.miatt.training.losses import Loss
    from instantiations.miatt.training.segmenting import MaskModel, fit_masks

__all__ = [
    "Assessment",
    "CrowdClassifier",
    "Labels",
    "Loss",
    "MaskModel",
    "Masks",
    "Model",
    "Report",
    "Rubric",
    "assess",
    "evaluate",
    "evaluate_masks",
    "fit",
    "fit_masks",
    "generate",
    "load",
    "plot_masks",
    "read_images",
    "read_labels",
    "read_masks",
    "read_predictions",
    "simulate",
]

_MODULES = {
    "evaluation.assessment": ["Assessment", "assess", "generate"],
    "reliability.crowds": ["simulate"],
    "estimator": ["CrowdClassifier"],
    "evaluation.facts": ["evaluate", "evaluate_masks"],
    "fitting": ["fit"],
    "formats": ["read_labels", "read_predictions"],
    "labels": ["Labels"],
    "training.losses": ["Loss"],
    "masks": ["Masks", "read_images", "read_masks"],
    "model": ["Model", "load"],
    "plots": ["plot_masks"],
    "evaluation.report": ["Report"],
    "evaluation.rubric": ["Rubric"],
    "training.segmenting": ["MaskModel", "fit_masks"],
}
__getattr__ = lazy(globals(), _MODULES)
