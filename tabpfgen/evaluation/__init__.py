"""How useful, how faithful and how private a synthetic table is."""

from tabpfgen.evaluation.attacks import closer_to_train, membership, reference_attack_auc
from tabpfgen.evaluation.audit import evaluate
from tabpfgen.evaluation.models import detection_auc, linear_score, xgboost_score
from tabpfgen.evaluation.report import Report
from tabpfgen.evaluation.tables import align

__all__ = [
    "Report",
    "align",
    "closer_to_train",
    "detection_auc",
    "evaluate",
    "linear_score",
    "membership",
    "reference_attack_auc",
    "xgboost_score",
]
