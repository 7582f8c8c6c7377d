"""Multi-instance partial-label learning: a classifier of instances from the labels of whole bags."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.mipll.abduction import Abduction, abduce
    from instantiations.mipll.analysis import Analysis, analyze
    from instantiations.mipll.bags import Bags
    from instantiations.mipll.choosing import HistogramChoice, OperatorChoice, choose_by_histogram, choose_operator
    from instantiations.mipll.classifiers import default_classifier
    from instantiations.mipll.fitting import fit
    from instantiations.mipll.formats import read_bags, read_mnist
    from instantiations.mipll.hypotheses import CP, OP, TP, Interpretation, interpret
    from instantiations.mipll.imbalance import carot, label_ratio
    from instantiations.mipll.layer import bag_log_prob
    from instantiations.mipll.model import Model, load
    from instantiations.mipll.pseudolabelling import pseudolabels
    from instantiations.mipll.template import Template
    from instantiations.mipll.top_k import top_k_log_prob

__all__ = [
    "CP",
    "OP",
    "TP",
    "Abduction",
    "Analysis",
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
    "abduction": ["Abduction", "abduce"],
    "analysis": ["Analysis", "analyze"],
    "bags": ["Bags"],
    "choosing": ["HistogramChoice", "OperatorChoice", "choose_by_histogram", "choose_operator"],
    "classifiers": ["default_classifier"],
    "fitting": ["fit"],
    "formats": ["read_bags", "read_mnist"],
    "hypotheses": ["CP", "OP", "TP", "Interpretation", "interpret"],
    "imbalance": ["carot", "label_ratio"],
    "layer": ["bag_log_prob"],
    "model": ["Model", "load"],
    "pseudolabelling": ["pseudolabels"],
    "template": ["Template"],
    "top_k": ["top_k_log_prob"],
}
__getattr__ = lazy(globals(), _MODULES)
