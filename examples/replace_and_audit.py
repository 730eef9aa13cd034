"""Replace a table of patients, and write a report on what the new table keeps and gives away.

The table is the diabetes study of Efron et al. (2004), with made-up record numbers.
"""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from tabpfgen import TabPFGenReplacer, evaluate

table = load_diabetes(as_frame=True, scaled=False).frame
table.insert(0, "record", [f"MRN-{7919 * row:07}" for row in range(len(table))])

# The generator never sees the held-out rows. They show what an attack finds without a leak.
real, holdout = train_test_split(table, test_size=0.4, random_state=0)
X, y = TabPFGenReplacer(random_state=0).fit_resample(real.drop(columns="target"), real["target"])
synthetic = X.assign(target=y)

report = evaluate(real, synthetic, holdout, target="target", sensitive="bmi")
report.save("audit.html")
print(synthetic.head(), report, "The page is audit.html.", sep="\n\n")
