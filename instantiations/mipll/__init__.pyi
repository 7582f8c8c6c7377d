from .analysis.abduction import Abduction as Abduction, abduce as abduce
from .analysis.choosing import (
    HistogramChoice as HistogramChoice,
    OperatorChoice as OperatorChoice,
    choose_by_histogram as choose_by_histogram,
    choose_operator as choose_operator,
)
from .analysis.hypotheses import CP as CP, OP as OP, TP as TP, Interpretation as Interpretation, interpret as interpret
from .analysis.imbalance import carot as carot, label_ratio as label_ratio
from .analysis.operators import Analysis as Analysis, analyze as analyze
from .analysis.pseudolabelling import pseudolabels as pseudolabels
from .analysis.top_k import top_k_log_prob as top_k_log_prob
from .classifiers import default_classifier as default_classifier
from .data.bags import Bags as Bags
from .estimator import BagClassifier as BagClassifier
from .fitting import fit as fit
from .formats import read_bags as read_bags, read_mnist as read_mnist
from .layer import bag_log_prob as bag_log_prob
from .model import Model as Model, load as load
from .template import Template as Template
