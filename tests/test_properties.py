"""What holds for any table of supported types, tried on tables drawn from fixed seeds."""

import numpy as np
import pandas as pd
import pytest

from tabpfgen import (
    Sketcher,
    TabPFGenAugmenter,
    TabPFGenBalancer,
    TabPFGenImputer,
    TabPFGenReplacer,
    TabPFGenSummarizer,
)

WORDS = ["", " ", "NA", "None", "nan", "1", "01", "1.0", "-3", "é", "名前", "a,b", "=1+1", "y"]
LABELS = [["no", "yes", "maybe"], [3, 70, -1], [False, True]]


@pytest.fixture(params=range(25))
def rng(request):
    return np.random.default_rng(request.param)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def floats(rng, n):
    values = pick(rng, rng.normal, rng.lognormal, rng.standard_cauchy)(size=n)
    return (values * 10.0 ** rng.integers(-9, 13) + pick(rng, 0, 0, 1e6)).round(pick(rng, 0, 2, 15))


def whole(low, high):
    return lambda rng, n: rng.integers(*pick(rng, (low, high), (high - 9, high), (0, 99)), size=n)


def words(rng, n):
    many = [f"{word}{number}" for word in ("", "id-") for number in range(99)]
    return rng.choice(pick(rng, WORDS, many, many[:99]), n)


def times(rng, n):
    spread = pd.to_timedelta(rng.integers(-50_000, 50_000, n), pick(rng, "D", "s", "us"))
    return pd.Timestamp("2000-01-01") + spread


# Each dtype's values. Those of the first kind can hold a missing cell.
NULLABLE = {
    **dict.fromkeys(["float64", "float32", "Float64", "float64[pyarrow]"], floats),
    **dict.fromkeys(["Int64", "int64[pyarrow]"], whole(-(2**63), 2**63 - 1)),
    **dict.fromkeys(["object", "string", "category"], words),
    "boolean": lambda rng, n: rng.random(n) < 0.5,
    "datetime64[us]": times,
    "datetime64[us, Asia/Tokyo]": lambda rng, n: times(rng, n).tz_localize("UTC"),
    "timedelta64[ns]": whole(-(10**15), 10**15),
}
DTYPES = NULLABLE | {
    "int64": whole(-(2**63), 2**63 - 1),
    "uint8": whole(0, 256),
    "bool": NULLABLE["boolean"],
}


def draw_table(rng, smallest_class=1):
    """Return X and y. A column repeats a few values or has many, and may have gaps."""
    labels = pick(rng, *LABELS)[: pick(rng, 2, 3)]
    counts = [smallest_class + pick(rng, 0, 1, 4, 30, 70) for _ in labels]
    n_rows, columns = sum(counts), {}
    for name in rng.permutation(np.array([*WORDS, 0, 7], dtype=object))[: rng.integers(1, 7)]:
        dtype, size = pick(rng, *DTYPES), pick(rng, 1, 2, 5, n_rows, n_rows)
        values = pd.Series(DTYPES[dtype](rng, size)).astype(dtype)
        cells = values.take(rng.permutation(n_rows) % size).reset_index(drop=True)
        is_gap = rng.random(n_rows) < pick(rng, 0, 0, 0.2, 0.2, 0.9, 1)
        columns[name] = cells.mask(is_gap) if dtype in NULLABLE else cells
    index = pick(rng, range(n_rows), rng.integers(9, size=n_rows))
    y = pd.Series(rng.permutation(np.repeat(labels, counts)), index, name="y")
    return pd.DataFrame(columns).set_axis(index), y


def resample(sampler, X, y):
    """Run a sampler, and check what all of them promise."""
    before = X.copy(deep=True)
    X_out, y_out = sampler.set_params(random_state=0).fit_resample(X, y)
    pd.testing.assert_frame_equal(X, before, check_exact=True)
    assert X_out.columns.equals(X.columns)
    assert X_out.dtypes.map(str).tolist() == X.dtypes.map(str).tolist()
    assert (y_out.dtype, y_out.name, len(y_out)) == (y.dtype, y.name, len(X_out))
    assert not (X_out.isna().any() & X.notna().all()).any()
    return X_out, y_out


def assert_starts_with(out, X, y):
    pd.testing.assert_frame_equal(out[0][: len(X)], X.reset_index(drop=True), check_exact=True)
    assert out[1][: len(y)].tolist() == y.tolist()


def test_balancing_keeps_the_real_rows_and_evens_the_classes(rng):
    X, y = draw_table(rng)
    out = resample(TabPFGenBalancer(), X, y)
    assert_starts_with(out, X, y)
    assert out[1].value_counts().to_dict() == dict.fromkeys(y, y.value_counts().max())


def test_augmenting_keeps_the_real_rows_and_the_class_shares(rng):
    (X, y), ratio = draw_table(rng), pick(rng, 0, 1, 3)
    out = resample(TabPFGenAugmenter(ratio=ratio), X, y)
    assert_starts_with(out, X, y)
    assert out[1].value_counts().to_dict() == (y.value_counts() * (1 + ratio)).to_dict()


def test_replacing_keeps_the_class_counts(rng):
    X, y = draw_table(rng, smallest_class=30)
    assert dict(resample(TabPFGenReplacer(), X, y)[1].value_counts()) == dict(y.value_counts())


def test_shrinking_gives_so_many_rows_and_every_class(rng):
    (X, y), n_rows = draw_table(rng), pick(rng, 3, 10, 40)
    method = pick(rng, "random", "kmeans", "coreset", "summary")
    is_summary = method == "summary"
    sampler = TabPFGenSummarizer(n_rows, max_steps=3) if is_summary else Sketcher(n_rows, method)
    y_out = resample(sampler, X, y)[1]
    assert (len(y_out), set(y_out)) == (min(n_rows, len(y)), set(y))


@pytest.mark.filterwarnings("ignore::tabpfgen.impute.imputer.UnfilledWarning")
def test_imputing_fills_the_gaps_and_nothing_else(rng):
    X, imputer = draw_table(rng)[0], TabPFGenImputer(random_state=0)
    filled = imputer.fit_transform(X)
    pd.testing.assert_frame_equal(filled.mask(X.isna().to_numpy()), X, check_exact=True)
    assert filled.loc[:, ~X.columns.isin(imputer.unfilled_)].notna().all(axis=None)
