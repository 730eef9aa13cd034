import pytest
from imblearn.utils.estimator_checks import parametrize_with_checks as imblearn_checks
from sklearn.utils.estimator_checks import parametrize_with_checks as sklearn_checks

from tabpfgen import (
    FeatureReducer,
    Sketcher,
    TabPFGen,
    TabPFGenAugmenter,
    TabPFGenBalancer,
    TabPFGenImputer,
    TabPFGenReplacer,
    TabPFGenSummarizer,
)

SAMPLERS = [
    TabPFGenBalancer(random_state=0),
    TabPFGenAugmenter(ratio=0.2, random_state=0),
    # The checks' tables have too few people for the default `min_count`.
    TabPFGenReplacer(generator=TabPFGen(min_count=1), random_state=0),
    TabPFGenSummarizer(15, max_steps=25, random_state=0),
    *(
        Sketcher(15, method, random_state=0)
        for method in ("random", "kmeans", "coreset", "closest")
    ),
]
TRANSFORMERS = [
    *(FeatureReducer(2, method, random_state=0) for method in ("random", "mutual_info", "pca")),
    TabPFGenImputer(random_state=0),
]


def expected_failures(estimator):
    if not isinstance(
        estimator, TabPFGenAugmenter | TabPFGenReplacer | TabPFGenSummarizer | Sketcher
    ):
        return {}
    return {
        "check_target_type": "It demands an error for a continuous target, which is supported.",
        "check_samplers_one_label": "It demands an error for a single class, which is supported.",
    }


# Its mark holds a generator, which pytest deprecates.
MARK = imblearn_checks(SAMPLERS, expected_failed_checks=expected_failures)


@pytest.mark.parametrize(("estimator", "check"), list(MARK.args[1]), **MARK.kwargs)
def test_imbalanced_learn(estimator, check):
    check(estimator)


@sklearn_checks([*SAMPLERS, *TRANSFORMERS, TabPFGen(method="density", random_state=0)])
def test_scikit_learn(estimator, check):
    check(estimator)
