"""Replace made-up customers and their payments together, and keep the list of shops as it is."""

import numpy as np
import pandas as pd

from tabpfgen import TabPFGen, replace_tables

rng = np.random.default_rng(0)
shops = pd.DataFrame({"shop_id": [1, 2, 3], "town": ["Ely", "Bath", "Hull"]})
customers = pd.DataFrame({"id": range(1200), "income": rng.lognormal(8, 0.4, 1200).round(-1)})
payers = customers.loc[customers.index.repeat(rng.poisson(1.5, 1200))].reset_index(drop=True)
payments = pd.DataFrame(
    {
        "customer_id": payers["id"],
        "shop_id": rng.integers(1, 4, len(payers)),
        "paid": pd.Timestamp("2025-01-01")
        + pd.to_timedelta(rng.integers(365, size=len(payers)), "D"),
        "amount": (payers["income"] / 50 * rng.lognormal(0, 0.3, len(payers))).round(2),
    }
)

real = {"customers": customers, "payments": payments, "shops": shops}
new = replace_tables(real, public=["shops"], generator=TabPFGen(n_steps=0), random_state=0)
print(new["customers"].head(3), new["payments"].head(6), sep="\n\n")

figures = pd.DataFrame()
for name, tables in {"real": real, "synthetic": new}.items():
    joined = tables["payments"].merge(tables["customers"], left_on="customer_id", right_on="id")
    figures[name] = {
        "payments without a customer": len(tables["payments"]) - len(joined),
        "customers without a payment": 1 - joined["id"].nunique() / len(tables["customers"]),
        "correlation of income and amount": joined["income"].corr(joined["amount"]),
    }
print(figures.round(2))
