import numpy as np
import pandas as pd
import polars as pl
import pytest

from tabpfgen import PseudoFeatures


@pytest.fixture
def whole(rng):
    x = rng.normal(size=1500)
    return pd.DataFrame(
        {
            "x": x,
            "plan": rng.choice(["a", "b"], 1500),
            "up": (100 * x**2 + rng.normal(0, 10, 1500)).round().astype(int),
            "flag": x > 0,
            "down": 3 * x + rng.normal(0, 0.3, 1500),
        }
    )


@pytest.mark.parametrize("n_rows", [10, 200, 750])
def test_each_table_gets_the_columns_that_it_lacks(whole, n_rows):
    upstream, downstream = (
        whole[n_rows:].drop(columns="down"),
        whole[:n_rows][["down", "x", "plan"]],
    )
    downstream.iloc[0, 2] = None
    up, down = PseudoFeatures(random_state=0).fit_transform(upstream, downstream)
    assert list(up) == list(down) == ["down", "x", "plan", "up", "flag"]
    pd.testing.assert_series_equal(up.dtypes, down.dtypes)
    pd.testing.assert_frame_equal(up[list(upstream)], upstream)
    pd.testing.assert_frame_equal(down[list(downstream)], downstream)
    assert (down["up"] - whole["up"]).abs().median() < 15
    assert (down["flag"] == whole["flag"][:n_rows]).mean() > 0.89
    assert (up["down"] - whole["down"]).abs().median() < (1 if n_rows == 10 else 0.3)


def test_a_target_shapes_the_upstream_draws_and_never_the_guesses(whole):
    whole["y"] = whole["down"] - 3 * whole["x"] > 0
    upstream, downstream = whole[300:].drop(columns="down"), whole[:300].drop(columns="up")
    pseudo = PseudoFeatures(random_state=0)
    up, down = pseudo.fit_transform(upstream, downstream, target="y")
    assert ((up["down"] - 3 * up["x"] > 0) == up["y"]).mean() > 0.75
    new = pseudo.transform(downstream.drop(columns="y"))
    pd.testing.assert_frame_equal(new, down.drop(columns="y"))
    with pytest.raises(ValueError, match="must be a column of both"):
        pseudo.fit(upstream, downstream, target="down")


def test_polars_frames_stay_so(whole):
    frame = pl.from_pandas(whole)
    _, down = PseudoFeatures().fit_transform(frame[50:].drop("down"), frame[:50].drop("up"))
    assert dict(down.schema) == dict(frame.schema)


def test_tables_that_do_not_fit_together_are_refused(whole):
    with pytest.raises(ValueError, match="share no feature"):
        PseudoFeatures().fit(whole[["x"]], whole[["up"]])
    with pytest.raises(ValueError, match="'x' holds numbers upstream and text downstream"):
        PseudoFeatures().fit(whole, whole.assign(x="high"))
    with pytest.raises(ValueError, match="matched by name"):
        PseudoFeatures().fit(np.ones((5, 2)), whole)
    with pytest.raises(ValueError, match="'X', which is not a column"):
        PseudoFeatures().fit(whole, whole).transform(whole.rename(columns={"x": "X"}))
