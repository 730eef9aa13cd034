"""How much smoothing a table needs, found by attacking trial runs on two parts of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Floats, Ints
from tabpfgen.evaluation import attacks
from tabpfgen.evaluation.tables import Tables, align
from tabpfgen.generate.private.conditional import Smoothing
from tabpfgen.generate.private.sequence import Sequence
from tabpfgen.table.hiding import private_kinds
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.target import read_target

NOT_PRIVATE = "If the rows need not be private, use method='density'."

MAX_SMOOTHING = 32.0
# Once the trees are this much smoother than the linear terms, the terms follow.
_LAG = 4
_PART_CELLS, _PART_ROWS = 40_000, (1000, 3000)
# Trials of a short table are repeated until they have attacked this many rows, or columns.
_ATTACKED_ROWS, _ATTACKED_COLUMNS, _MAX_TRIALS = 400, 150, 6
# Past this many rows for each real one, more of them hardly help an attacker.
_MAX_RELEASE = 5
# The larger ridge gives the stronger attack where columns outnumber rows.
_RIDGES = (1e-3, 0.3)


class Leak(NamedTuple):
    """What each attack is expected to gain over chance."""

    near_copies: float
    membership_auc: float
    closer_to_train: float
    reference_attack_auc: float


# The gains allowed without smoothing, and with the most. They rise in between, as each step costs
# a table some of its relations.
_AIM, _LIMIT = np.array(Leak(0.006, 0.016, 0.035, 0.07)), np.array(Leak(0.04, 0.05, 0.11, 0.12))
# The trials' own noise, times the root of the rows, is no reason to smooth or to refuse.
_NOISE = np.array(Leak(0.4, 0.35, 0.6, 0.2))


class Protection(NamedTuple):
    """`TabPFGen`'s `min_count` and least `smoothing`, and the new rows for each real one."""

    min_count: int
    smoothing: float
    release: float


def choose_smoothing(
    table: LabelledTable,
    protection: Protection,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[Smoothing, Leak]:
    """Return the least smoothing tried that protects the table, and the leak that is left."""
    smoothing = Smoothing(protection.smoothing, protection.smoothing)
    trials, n_rows = _Trials(table, protection, rng), len(table.class_codes)
    while True:
        gains, used = trials.attack(smoothing, tick), np.log(smoothing) / np.log(MAX_SMOOTHING)
        excess = gains / (_AIM + (_LIMIT - _AIM) * used[[0, 0, 0, 1]] + _NOISE / n_rows**0.5)
        if excess.max() <= 1:
            return smoothing, Leak(*gains.tolist())
        if smoothing.broad == MAX_SMOOTHING:
            raise ValueError(
                f"A table of {n_rows:,} rows and {len(table.columns):,} columns cannot be "
                "protected: even from its smoothest model, an attacker can tell who was in it. "
                f"Drop columns, merge small categories or add rows. {NOT_PRIVATE}"
            )
        smoothing = _raise(smoothing, near=excess[:3].max(), far=excess[3])


def _raise(smoothing: Smoothing, near: float, far: float) -> Smoothing:
    """Smooth the trees against the distance attacks, and everything against the reference one."""
    # Leaks fall about as the square root of the smoothing.
    near, far = (1 if ratio <= 1 else float(np.clip(ratio**2, 1.5, 4)) for ratio in (near, far))
    broad = max(smoothing.broad * far, smoothing.local * near / _LAG)
    if smoothing.local == MAX_SMOOTHING:
        broad = smoothing.broad * max(near, far)
    local = max(smoothing.local * near, broad)
    return Smoothing(min(local, MAX_SMOOTHING), min(broad, MAX_SMOOTHING))


class _Trials:
    """Pairs of disjoint parts of a table. Each is the other's held-out rows, and its reference."""

    def __init__(
        self, table: LabelledTable, protection: Protection, rng: np.random.Generator
    ) -> None:
        codec, self.classes, self.rng = table.codec, table.class_codes, rng
        min_count, self.release = protection.min_count, np.clip(protection.release, 1, _MAX_RELEASE)
        used = [j for j, kind in enumerate(codec.kinds) if kind != "id"]
        self.cells = pd.DataFrame(Numbers(codec.table, codec.kinds).plain(codec.table)[:, used])
        self.kinds: dict[Any, str] = {place: codec.kinds[j] for place, j in enumerate(used)}
        n_rows, n_columns = len(self.cells), max(len(used), 1)
        self.n_parts = max(2, int(n_rows / np.clip(_PART_CELLS / n_columns, *_PART_ROWS)))
        n_trials = min(_ATTACKED_ROWS / n_rows, _ATTACKED_COLUMNS / n_columns, _MAX_TRIALS)
        target = read_target(None, n_rows, "auto")

        def part(rows: Ints) -> tuple[Ints, LabelledTable]:
            # A column may be too fine for a part alone, which says nothing of the whole table.
            kinds = private_kinds(self.cells.iloc[rows], list(self.kinds.values()), {}, min_count)
            types = dict(enumerate(kinds))
            return rows, LabelledTable(self.cells, target, rows, types, (), min_count)

        self.pairs = []
        for _ in range(int(np.ceil(n_trials)) if used else 0):
            dealt = np.lexsort((rng.random(n_rows), self.classes))
            self.pairs.append([part(dealt[first :: self.n_parts]) for first in (0, 1)])

    def attack(self, smoothing: Smoothing, tick: Callable[[], object]) -> Floats:
        """Return the attacks' gains, as in `Leak`, scaled to the size of the whole table."""
        found: list[Any] = []
        for pair in self.pairs:
            real = [self.cells.iloc[rows].assign(y=self.classes[rows]) for rows, _ in pair]
            made = [self._generate(*part, smoothing) for part in pair]
            kinds = self.kinds | {"y": "categorical"}
            one = align(real[0], made[0], real[1], reference=made[1], column_types=kinds)
            by_distance = np.mean([_by_distance(one), _by_distance(one.mirrored())], axis=0)
            found.append([*by_distance, *(attacks.reference_attack_auc(one, r) for r in _RIDGES)])
            tick()
        if not found:
            return np.zeros(len(_AIM))
        by_distance, by_ratio = np.split(np.mean(found, axis=0), [3])
        # Both parts are members here, one on each side of the ratio, which doubles its reach.
        reach = ndtri(min(by_ratio.max(), 1 - 1 / len(self.cells) ** 2)) / 2 / self.n_parts**0.5
        # Models grow with their tables, so the distance attacks fade more slowly than that one.
        return np.r_[by_distance * max(self.n_parts**-0.25, 0.75), ndtr(reach) - 0.5]

    def _generate(self, rows: Ints, table: LabelledTable, smoothing: Smoothing) -> pd.DataFrame:
        sequence = Sequence(table.encoded, self.classes[rows], smoothing, self.rng)
        labels = self.classes[
            np.resize(self.rng.permutation(rows), round(self.release * len(rows)))
        ]
        new = sequence.draw(sequence.start(labels), self.rng)
        return table.cells(new.quantiles, new.codes, self.rng).copy().assign(y=new.labels)


def _by_distance(tables: Tables) -> list[float]:
    rows = np.vstack([tables.real, tables.holdout])
    is_member = np.arange(len(rows)) < len(tables.real)
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    is_copied = attacks.is_near_copied(tables, rows, gaps)
    return [
        is_copied[is_member].mean() - is_copied[~is_member].mean(),
        attacks.rank_members(is_member, gaps).auc - 0.5,
        attacks.closer_to_train(tables) - 0.5,
    ]
