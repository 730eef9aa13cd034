"""Utility, detection and privacy of tables that replace the training half of each real one."""

import time
from itertools import product
from typing import Any

import pandas as pd
from scipy.stats import t as student
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.results import Options, Results, parse_options
from tabpfgen import TabPFGen, TabPFGenReplacer
from tabpfgen import evaluation as measures

GROUPS = {"paper": tables.PAPER, "mixed": tables.MIXED, "regression": tables.REGRESSION}
METHODS: dict[str, dict[str, Any]] = {
    "TabPFGen": {},
    "without TabPFN": {"n_steps": 0},
    "chains": {"method": "density"},
}
SCORES = [
    *("xgboost", "xgboost_real", "linear", "linear_real", "detection"),
    *("membership", "membership_recall", "closer_to_train", "reference_attack", "seconds"),
]


def replace(real: pd.DataFrame, generator: TabPFGen, seed: int) -> pd.DataFrame:
    """Replace a table whose last column is the target."""
    replacer = TabPFGenReplacer(generator=generator, random_state=seed)
    return pd.concat(replacer.fit_resample(real.iloc[:, :-1], real.iloc[:, -1]), axis=1)


def measure(table: pd.DataFrame, has_classes: bool, generator: TabPFGen, seed: int) -> list[float]:
    """Return the `SCORES`: the reference attack on thirds of the table, the others on halves."""
    target = table.columns[-1]
    reading: Any = {"target": target, "target_type": "classes" if has_classes else "continuous"}

    def split(rows: pd.DataFrame, share: float) -> list[pd.DataFrame]:
        strata = rows[target] if has_classes else None
        return train_test_split(rows, train_size=share, stratify=strata, random_state=seed)

    real, holdout = split(table, 1 / 2)
    start = time.perf_counter()
    synthetic = replace(real, generator, seed)
    seconds = time.perf_counter() - start
    halves = measures.align(real, synthetic, holdout, **reading)

    real, rest = split(table, 1 / 3)
    others, holdout = split(rest, 1 / 2)
    synthetic, reference = replace(real, generator, seed), replace(others, generator, seed + 1000)
    thirds = measures.align(real, synthetic, holdout, reference=reference, **reading)
    return [
        *(
            score(halves, rows, seed)
            for score in (measures.xgboost_score, measures.linear_score)
            for rows in (halves.synthetic, halves.real)
        ),
        measures.detection_auc(halves, halves.synthetic, seed),
        *measures.membership(halves)[:2],
        measures.closer_to_train(halves, seed),
        measures.reference_attack_auc(thirds),
        seconds,
    ]


def run(job: str, options: Options) -> pd.DataFrame:
    """Measure whatever the results file lacks, and return the results that were asked for."""
    results = Results(options, job, SCORES)
    names = options.tables or [name for group in GROUPS.values() for name in group]
    for method, name, seed in product(METHODS, names, range(options.seeds)):
        if results.lacks(name, seed, method):
            generator = TabPFGen(model=options.model, verbose=False, **METHODS[method])
            table = tables.read(options.data_dir, name)
            scores = measure(table, name not in tables.REGRESSION, generator, seed)
            results.add(name, seed, method, [scores])
    return results.read()


def summarize(results: pd.DataFrame) -> str:
    """Return each group's means and worst tables, and what TabPFN adds to XGBoost's score."""
    groups = {name: group for group, names in GROUPS.items() for name in names}
    results = results.assign(group=results["table"].map(groups).fillna("other"))
    scores = results.groupby(["group", "method", "table"])[SCORES].mean()
    for model in ("xgboost", "linear"):
        scores[model] -= scores.pop(f"{model}_real")
    by_group = scores.groupby(["group", "method"])
    parts = {
        "Means; XGBoost and the linear model less their scores on real rows": by_group.mean(),
        "Range over tables": by_group[["membership", "reference_attack"]].agg(["min", "max"]),
    }
    by_method = scores["xgboost"].unstack("method")
    if "without TabPFN" in by_method:
        leads = by_method["TabPFGen"] - by_method["without TabPFN"]
        lead = leads.groupby("group").agg(["mean", "sem", "count"])
        margin = lead["sem"] * student.ppf(0.975, lead["count"] - 1)
        parts["TabPFN's lead in XGBoost's score, with a paired 95% interval over tables"] = lead[
            ["mean"]
        ].assign(low=lead["mean"] - margin, high=lead["mean"] + margin)
    return "\n\n".join(f"{title}\n{part.round(4).to_string()}" for title, part in parts.items())


if __name__ == "__main__":
    print(summarize(run(*parse_options(__doc__, ["replace"]))))
