"""Multi-instance partial-label learning: a classifier of instances from the labels of whole bags."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.mipll.analysis.abduction import Abduction, abduce
    from instantiations.mipll.analysis.choosing import (
        HistogramChoice,
        OperatorChoice,
        choose_by_histogram,
        choose_operator,
    )
    from instantiations.mipll.analysis.hypotheses import CP, OP, TP, Interpretation, interpret
    from instantiations.mipll.analysis.imbalance import carot, label_ratio
    from instantiations.mipll.analysis.operators import Analysis, analyze
    from instantiations.mipll.analysis.pseudolabelling import pseudolabels
    from instantiations.mipll.analysis.top_k import top_k_log_prob
    from instantiations.mipll.classifiers import default_classifier
    from instantiations.mipll.data.bags import Bags
    from instantiations.mipll.estimator import BagClassifier
    from instantiations.mipll.fitting import fit
    from instantiations.mipll.formats import read_bags, read_mnist
    from instantiations.mipll.layer import bag_log_prob
    from instantiations.mipll.model import Model, load
    from instantiations.mipll.template import Template

__all__ = [
    "CP",
    "OP",
    "TP",
    "Abduction",
    "Analysis",
    "BagClassifier",
    "Bags",
    "HistogramChoice",
    "Interpretation",
    "Model",
    "OperatorChoice",
    "Template",
    "abduce",
    "analyze",
    "bag_log_prob",
    "carot",
    "choose_by_histogram",
    "choose_operator",
    "default_classifier",
    "fit",
    "interpret",
    "label_ratio",
    "load",
    "pseudolabels",
    "read_bags",
    "read_mnist",
    "top_k_log_prob",
]

_MODULES = {
    "analysis.abduction": ["Abduction", "abduce"],
    "analysis.operators": ["Analysis", "analyze"],
    "data.bags": ["Bags"],
    "analysis.choosing": ["HistogramChoice", "OperatorChoice", "choose_by_histogram", "choose_operator"],
    "classifiers": ["default_classifier"],
    "estimator": ["BagClassifier"],
    "fitting": ["fit"],
    "formats": ["read_bags", "read_mnist"],
    "analysis.hypotheses": ["CP", "OP", "TP", "Interpretation", "interpret"],
    "analysis.imbalance": ["carot", "label_ratio"],
    "layer": ["bag_log_prob"],
    "model": ["Model", "load"],
    "analysis.pseudolabelling": ["pseudolabels"],
    "template": ["Template"],
    "analysis.top_k": ["top_k_log_prob"],
}
__getattr__ = lazy(globals(), _MODULES)
