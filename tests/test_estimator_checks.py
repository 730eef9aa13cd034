from imblearn.utils.estimator_checks import parametrize_with_checks as imblearn_checks
from sklearn.utils.estimator_checks import parametrize_with_checks as sklearn_checks

from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer

SAMPLERS = [TabPFGenBalancer(random_state=0), TabPFGenAugmenter(ratio=0.2, random_state=0)]


def expected_failures(estimator):
    if not isinstance(estimator, TabPFGenAugmenter):
        return {}
    return {
        "check_target_type": "It demands an error for a continuous target, which can be augmented.",
        "check_samplers_one_label": "It demands an error for one class, which can be augmented.",
    }


@imblearn_checks(SAMPLERS, expected_failed_checks=expected_failures)
def test_imbalanced_learn(estimator, check):
    check(estimator)


@sklearn_checks([*SAMPLERS, TabPFGen(random_state=0)], expected_failed_checks=expected_failures)
def test_scikit_learn(estimator, check):
    check(estimator)
