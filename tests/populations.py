"""Invented people, with one row each or with several, for the audit's tests."""

import numpy as np
import pandas as pd

SYLLABLES = [first + second for first in "bdklr" for second in "aio"]
COUNTRIES = ["Chile", "New Zealand", "Peru", "Sri Lanka", "Kenya", "Norway", "Japan", "Fiji"]
COUNTRIES += ["Costa Rica", "Ghana", "Nepal", "Spain", "Malta", "Oman", "Togo", "Laos"]


def words(rng, n):
    return ["".join(parts).title() for parts in rng.choice(SYLLABLES, (n, 4))]


def full_names(rng, n):
    return [f"{first} {last}" for first, last in zip(words(rng, n), words(rng, n), strict=True)]


def numbers(rng, n, digits):
    return rng.integers(10 ** (digits - 1), 9 * 10 ** (digits - 1), n)


IDENTIFIERS = {
    "full names": full_names,
    "capitals": lambda rng, n: [name.upper() for name in full_names(rng, n)],
    "Chinese names": lambda rng, n: [
        rng.choice(list("王李张刘陈")) + "".join(map(chr, rng.integers(0x4E00, 0x9000, 2)))
        for _ in range(n)
    ],
    "e-mail addresses": lambda rng, n: [f"{w}{k}@post.test" for k, w in enumerate(words(rng, n))],
    "6 digits": lambda rng, n: numbers(rng, n, 6),
    "9 digits": lambda rng, n: numbers(rng, n, 9),
    "18 digits": lambda rng, n: numbers(rng, n, 18),
    "phone numbers": lambda rng, n: [f"+31 6 {k}" for k in numbers(rng, n, 8)],
    "hashes": lambda rng, n: [rng.bytes(16).hex() for _ in range(n)],
}


def residents(rng, n):
    """One row each: related numbers, whole numbers and categories."""
    wealth = rng.normal(size=n)
    return pd.DataFrame(
        {
            "years": rng.integers(18, 90, n),
            "rooms": (3.5 + wealth + rng.normal(size=n)).clip(1, 8).round(),
            "rent": (900 * np.exp(0.3 * wealth + 0.2 * rng.normal(size=n))).round(2),
            "savings": (wealth + rng.normal(size=n)).round(4),
            "commute": rng.gamma(2, 12, n).round(),
            "origin": rng.choice(COUNTRIES, n),
            "tenure": rng.choice(["rents", "owns", "lodges"], n, p=[0.5, 0.4, 0.1]),
            "heating": rng.choice(["gas", "oil", "wood", "pump", "none"], n),
            "pets": rng.poisson(0.8, n),
        }
    )


def answers(rng, n):
    """One row each, in columns so coarse that a third of them set nobody apart."""
    return pd.DataFrame(rng.choice(list("abc"), (n, 9))).add_prefix("q")


def staff(rng, n):
    """The columns that stay the same in all of a person's rows."""
    born = pd.Timestamp("1955-01-01") + pd.to_timedelta(rng.integers(16_000, size=n), "D")
    return pd.DataFrame(
        {
            "born": born,
            "sex": rng.choice(["F", "M"], n),
            "zip": rng.choice([f"{k} AB" for k in range(10, 40)], n),
            "grade": rng.integers(1, 9, n),
        }
    )


def payslips(rng, people):
    """3 to 9 rows for each of the people, which the index numbers."""
    rows = people.reset_index(drop=True)
    rows = rows.loc[rows.index.repeat(rng.integers(3, 10, len(rows)))]
    hours = rng.normal(150, 20, len(rows))
    return rows.assign(
        hours=hours.round(1),
        bonus=(hours + 40 * rng.normal(size=len(rows))).round(2),
        shift=rng.choice(["early", "late", "night"], len(rows)),
    )


def split_rows(table):
    """Training and held-out rows of the same people."""
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    return table[: len(table) * 2 // 3], table[len(table) * 2 // 3 :]
