"""Replace a made-up trial in which patients come back every few weeks, and compare the courses."""

import numpy as np
import pandas as pd

from tabpfgen import TabPFGen, TabPFGenReplacer

rng = np.random.default_rng(0)
patients = pd.DataFrame({"patient_id": range(1200), "arm": rng.choice(["drug", "placebo"], 1200)})
visits = patients.loc[patients.index.repeat(rng.integers(2, 6, 1200))].reset_index(drop=True)
who = visits["patient_id"]
visits["week"] = pd.Series(rng.integers(3, 7, len(visits))).groupby(who).cumsum()
change = rng.normal(0, 3, len(visits)) - 4 * (visits["arm"] == "drug")
visits["pressure"] = (rng.normal(150, 10, 1200)[who] + change.groupby(who).cumsum()).round()

replacer = TabPFGenReplacer(generator=TabPFGen(n_steps=0), random_state=0)
synthetic, _ = replacer.fit_resample(visits)
print(f"{replacer.people_}, in the order of {replacer.generator_.order_by_!r}")
print(synthetic.head(8))

falls = pd.DataFrame(
    {
        name: table.groupby("patient_id")["pressure"].diff().groupby(table["arm"]).mean()
        for name, table in {"real": visits, "synthetic": synthetic}.items()
    }
)
print("\nMean change from one visit to the next", falls.round(1), sep="\n")
