"""The samplers inside other libraries' tools and settings."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
from imblearn.combine import SMOTEENN, SMOTETomek

from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer


@pytest.mark.parametrize("combine", [SMOTEENN, SMOTETomek])
def test_the_balancer_takes_the_place_of_smote(blobs, combine):
    balancer = TabPFGenBalancer(random_state=0)
    X, y = combine(smote=balancer).fit_resample(*blobs)
    assert (y == 1).sum() > 90
    assert set(map(tuple, X)) <= set(map(tuple, balancer.fit_resample(*blobs)[0]))


def test_joblibs_multiprocessing_backend_gives_the_same_rows(blobs):
    augmenter = TabPFGenAugmenter(ratio=1, generator=TabPFGen(n_jobs=2), random_state=0)
    with joblib.parallel_config(backend="multiprocessing"):
        X, _ = augmenter.fit_resample(*blobs)
    np.testing.assert_array_equal(X, augmenter.fit_resample(*blobs)[0])


def test_a_first_summary_raises_no_deprecation_warning():
    script = (
        "import numpy, tabpfgen; X = numpy.random.default_rng(1).random((200, 3));"
        "tabpfgen.TabPFGenSummarizer(12, max_steps=1).fit_resample(X, X.argmax(1))"
    )
    command = [sys.executable, "-W", "error::DeprecationWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
