"""Real rows, ids and people that come back unchanged. Every row is looked at, however many."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from tabpfgen._arrays import Bools, Ints
from tabpfgen.evaluation.attacks import by_person
from tabpfgen.evaluation.checks import ALARM, Check, Status, compare, explain, fisher, percent
from tabpfgen.evaluation.headers import read_header
from tabpfgen.evaluation.identifiers import identifier_keys, read_identifier
from tabpfgen.evaluation.people import constant_within
from tabpfgen.evaluation.reading import IndexLevel, Reading
from tabpfgen.evaluation.space import is_among, is_repeated, row_keys
from tabpfgen.evaluation.tables import MIN_COUNT, Tables

_SEVERITY: list[Status] = ["pass", "unclear", "fail"]
# Ids that come back with less chance than this prevent a pass.
_DOUBT = 0.02
# While fewer people than this share an id, each match can be counted as one pair of people.
_FEW_MATCHES = 0.05

_IDS = Check(
    "real_ids",
    "Real ids",
    "Training people whose name, number or other identifier comes back, in the column or index "
    "that has most, beside held-out people. Row numbers do not count.",
    is_share=True,
)
_PEOPLE = Check(
    "real_people",
    "Real people",
    "Training people whose unchanging columns come back together, beside what chance gives.",
    is_share=True,
)


def check_exact_copies(tables: Tables) -> Check:
    """Count the training rows that the synthetic table holds, beside those that match by chance."""
    real, synthetic, holdout = tables.real, tables.synthetic, tables.holdout
    rows = np.vstack([real, holdout])
    is_copied, repeated = is_among(rows, synthetic), is_repeated(rows)
    copied = int(is_copied[: len(real)].sum())
    rivals = "held-out rows" if len(holdout) else "real rows that equal another real row"
    meaning = f"Training rows that the synthetic table holds unchanged, beside {rivals}."
    check = Check("exact_copies", "Rows copied", meaning, is_share=True)
    alone = _beside_repeats(check, is_copied[: len(real)], repeated, len(synthetic) / len(rows))
    if not len(holdout):
        check = alone
    else:
        check = compare(tables, check, *by_person(tables, is_copied), (0, 0.04))
        # Real rows may all differ by design. A generator that meets them by chance repeats itself.
        is_unexplained = alone.value > 2 * is_repeated(synthetic).mean() + _FEW_MATCHES
        if check.status != "fail" and is_unexplained and _is_blatant(alone):
            check = alone
    finding = (
        f"{copied:,} of {len(real):,} training rows ({percent(copied / len(real))}) are in the "
        f"synthetic table unchanged; chance explains {percent(check.baseline)}."
    )
    # Where no other pair of rows is equal, all those pairs show how rare a chance match is.
    if copied and check.status != "fail" and not (is_copied[len(real) :].any() or repeated.any()):
        p = _share_of_pairs(len(real), len(holdout), len(synthetic)) ** copied
        return replace(check, status="fail" if p < ALARM else "unclear", finding=finding)
    return explain(check, finding)


def check_ids(reading: Reading) -> list[Check]:
    """Look for real identifiers in their own column, in the index and in added columns."""
    if not reading.ids:
        return []
    synthetic = reading.frames["synthetic"]
    strays = [name for name in synthetic if name in reading.extra or isinstance(name, IndexLevel)]
    made = {
        name: set(identifier_keys(synthetic[name]).dropna())
        for name in synthetic
        if name in reading.ids or name in strays
    }
    found = {}
    for name in reading.ids:
        column = _IdColumn(reading, name)
        checks = [
            column.check(made.get(source, set())) for source in dict.fromkeys([name, *strays])
        ]
        found[name] = max(checks, key=_severity)
    worst = max(found.values(), key=_severity)
    if worst.status == "pass":
        return [replace(worst, status="pass" if len(reading.tables.holdout) else "info")]
    leaks = [f"{c.finding} of {name!r}" for name, c in found.items() if c.status != "pass"]
    return [
        replace(worst, finding=f"The synthetic table holds real id values: {', '.join(leaks)}.")
    ]


def check_people(reading: Reading) -> list[Check]:
    """Look for the traits of real people in the ways that need no held-out people as a control."""
    tables, checks = reading.tables, []
    if not reading.person:
        return []
    codes = np.column_stack([pd.factorize(cells)[0] for cells in tables.real.T])
    traits = np.flatnonzero(constant_within(codes, tables.real_people))
    if not len(traits):
        return []
    first = np.unique(tables.real_people, return_index=True)[1]
    real, made = (row_keys(rows[:, traits]) for rows in (tables.real[first], tables.synthetic))
    if reading.is_split_by_rows or not len(tables.holdout):
        ratio, repeats = (
            len(np.unique(made)) / len(np.unique(real)),
            pd.Index(real).duplicated(False),
        )
        checks.append(_beside_repeats(_PEOPLE, np.isin(real, made), repeats, ratio))
    key, *others = reading.person
    if not others and key in reading.ids and key in reading.frames["synthetic"]:
        # Keys that count from 1 are no secret, unless they keep their owners' traits.
        keys = identifier_keys(reading.frames["real"][key]).to_numpy()[first]
        pairs = set(zip(identifier_keys(reading.frames["synthetic"][key]), made, strict=True))
        own, next_door = (
            np.array([pair in pairs for pair in zip(labels, real, strict=True)])
            for labels in (keys, np.roll(keys, 1))
        )
        checks.append(_beside_repeats(_PEOPLE, own, next_door, 1))
    if not checks:
        return []
    check = max(checks, key=lambda check: (check.status == "fail", check.value - check.baseline))
    names = ", ".join(repr(tables.columns[j].name) for j in traits[:MIN_COUNT])
    finding = (
        f"{percent(check.value)} of training people come back with their own {names}; chance "
        f"explains {percent(check.baseline)}."
    )
    return [explain(check, finding)]


class _IdColumn:
    """A column of identifiers, and the people whose own they are."""

    def __init__(self, reading: Reading, name: Hashable) -> None:
        tables, frames = reading.tables, reading.frames
        self.tables, n = tables, len(tables.real)
        held = frames.get("holdout", pd.DataFrame()).get(name, [None] * len(tables.holdout))
        cells = pd.Series([*frames["real"][name], *held], dtype=object)
        self.codes, self.values = pd.factorize(identifier_keys(cells))
        self.sort = read_identifier(name, cells)
        real, holdout = (np.unique(own[own >= 0]) for own in np.split(self.codes, [n]))
        self.real, self.is_shared = set(self.values[real]), np.isin(self.codes, real)
        is_key = reading.ids[name] == "person key" and self.sort != "name"
        # Held-out rows are no control for people who are on both sides, whether or not the rows
        # are theirs: a patient's, or a doctor's. First names and surnames are shared by chance.
        is_personal = self.sort is not None and read_header(name) != "name"
        is_repeated = (is_key and reading.is_split_by_rows) or (
            is_personal and np.isin(holdout, real).sum() > len(holdout) / 2
        )
        self.has_control = len(holdout) > 0 and not is_repeated
        people = np.r_[tables.real_people, tables.holdout_people]
        self.holders = pd.Series(people).groupby(self.codes).transform("nunique").to_numpy()
        self.places: Ints = np.flatnonzero(
            (self.codes >= 0) & ((self.holders < MIN_COUNT) | is_repeated)
        )

    def check(self, made: set[Any]) -> Check:
        """Judge some synthetic values. The finding is the number of real ones among them."""
        is_made = self.values.isin(made)[self.codes[self.places]]
        is_real = self.places < len(self.tables.real)
        returned = len(np.unique(self.codes[self.places[is_made & is_real]]))
        if not returned or _are_fresh_numbers(self.real, made):
            return replace(_IDS, value=0.0, baseline=0.0, status="pass")
        is_member, shares = by_person(self.tables, is_made, self.places)
        own, other = shares[is_member] > 0, shares[~is_member] > 0
        check = replace(
            _IDS, value=own.mean(), baseline=0.0, status="fail", finding=f"{returned:,}"
        )
        if not self.has_control or not len(other):
            return check
        namesakes = by_person(self.tables, self.holders[self.places] > 1, self.places)[1] > 0
        if _is_blatant(alone := _beside_repeats(check, own, namesakes, len(made) / len(shares))):
            return alone
        p = fisher((int(own.sum()), int(other.sum())), (len(own), len(other)))
        # Namesakes show how often two people match by chance. Codes have none.
        by_chance = len(np.unique(self.codes[self.places[is_made & ~self.is_shared[self.places]]]))
        if self.sort != "code":
            by_chance += len(np.unique(self.codes[(self.codes >= 0) & (self.holders > 1)]))
        if by_chance < _FEW_MATCHES * len(shares):
            chance = _share_of_pairs(len(own), len(other), len(made))
            p = min(p, binom.sf(returned - 1, returned + by_chance, chance) if by_chance else 0)
        if p >= _DOUBT:
            return replace(check, baseline=other.mean(), status="pass", finding="")
        return replace(check, baseline=other.mean(), status="fail" if p < ALARM else "unclear")


def _severity(check: Check) -> tuple[int, float]:
    return _SEVERITY.index(check.status), check.value - check.baseline


def _beside_repeats(check: Check, is_copied: Bools, is_repeated: Bools, ratio: float) -> Check:
    """Judge copies by how often real cases match each other, for `ratio` synthetic ones each."""
    n, baseline = len(is_copied), 1 - (1 - is_repeated.mean()) ** max(ratio, 1)
    p = fisher((int(is_copied.sum()), round(baseline * n)), (n, n))
    status: Status = "fail" if p < ALARM else "info"
    return replace(check, value=is_copied.mean(), baseline=baseline, status=status)


def _is_blatant(beside_repeats: Check) -> bool:
    """Whether copies are too many for chance, even if the held-out people were copied too."""
    return beside_repeats.status == "fail" and beside_repeats.value > 2 * beside_repeats.baseline


def _share_of_pairs(n_real: int, n_holdout: int, n_synthetic: int) -> float:
    """Return the chance that a match between any two cases is of a training and a synthetic one."""
    pairs = n_real * n_synthetic
    return pairs / (pairs + n_holdout * n_synthetic + (n_real + n_holdout) ** 2 / 2)


def _are_fresh_numbers(real: set[Any], made: set[Any]) -> bool:
    """Whether whole numbers meet real ones only as often as they fill their range."""
    if not all(isinstance(key, int | float) and key % 1 == 0 for key in real | made):
        return False
    low, high = min(made), max(made)
    if made == real and low > 1:
        return False
    in_range = sum(low <= key <= high for key in real)
    return bool(binom.sf(len(real & made) - 1, in_range, len(made) / (high - low + 1)) >= ALARM)
