"""How much smoothing a table needs, found by attacking trial runs on two parts of it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Ints
from tabpfgen.evaluation.attacks import closer_to_train, membership, reference_attack_auc
from tabpfgen.evaluation.tables import align
from tabpfgen.generate.private.conditional import Smoothing
from tabpfgen.generate.private.sequence import Sequence
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.target import read_target

_MAX_SMOOTHING = 32.0
_PART_ROWS = 1000
# Trials of a short table are repeated until they have attacked this many rows.
_ATTACKED_ROWS, _MAX_TRIALS = 400, 6
# The larger ridge gives the stronger attack where columns outnumber rows.
_RIDGES = (1e-3, 0.3)


class Leak(NamedTuple):
    """The scores that three attacks are expected to reach. Each is 0.5 when nothing leaks."""

    membership_auc: float
    closer_to_train: float
    reference_attack_auc: float


# What the attacks may gain over chance: without smoothing, and with the most. A table that needs
# more smoothing is allowed a little more, as each step costs it some of its relations.
_AIM, _LIMIT = np.array([0.032, 0.06, 0.075]), np.array([0.06, 0.13, 0.12])
# Once the trees are this much smoother than the linear terms, the terms follow.
_LAG = 4


def choose_smoothing(
    table: LabelledTable, min_count: int, rng: np.random.Generator
) -> tuple[Smoothing, Leak]:
    """Return the least smoothing tried that protects the table, and the leak that is left."""
    smoothing, trials, n_rows = Smoothing(), _Trials(table, min_count, rng), len(table.class_codes)
    while True:
        leak, used = trials.attack(smoothing), np.log(smoothing) / np.log(_MAX_SMOOTHING)
        gains = np.array(leak) - 0.5
        excess = gains / (_AIM + (_LIMIT - _AIM) * used[[0, 0, 1]])
        if excess.max() <= 1 or smoothing.broad == _MAX_SMOOTHING:
            break
        smoothing = _raise(smoothing, near=excess[:2].max(), far=excess[2])
    # The trials' own noise is no reason to refuse.
    if (gains > _LIMIT + 0.2 / n_rows**0.5).any():
        raise ValueError(
            f"A table of {n_rows:,} rows and {len(table.columns):,} columns cannot be protected: "
            "even from its smoothest model, an attacker can tell who was in it (score "
            f"{max(leak):.2f}, where chance gives 0.50). Drop columns or add rows. If the rows "
            "need not be private, use method='density'."
        )
    return smoothing, leak


def _raise(smoothing: Smoothing, near: float, far: float) -> Smoothing:
    """Smooth the trees against the distance attacks, and everything against the reference one."""
    # Leaks fall about as the square root of the smoothing.
    near, far = (1 if excess <= 1 else float(np.clip(excess**2, 1.5, 3)) for excess in (near, far))
    broad = max(smoothing.broad * far, smoothing.local * near / _LAG)
    if smoothing.local == _MAX_SMOOTHING:
        broad = smoothing.broad * max(near, far)
    local = max(smoothing.local * near, broad)
    return Smoothing(min(local, _MAX_SMOOTHING), min(broad, _MAX_SMOOTHING))


class _Trials:
    """Pairs of disjoint parts of a table. Each is the other's held-out rows, and its reference."""

    def __init__(self, table: LabelledTable, min_count: int, rng: np.random.Generator) -> None:
        codec, self.classes, self.rng = table.codec, table.class_codes, rng
        used = [j for j, kind in enumerate(codec.kinds) if kind != "id"]
        self.cells = pd.DataFrame(Numbers(codec.table, codec.kinds).plain(codec.table)[:, used])
        self.kinds: dict[Any, str] = {place: codec.kinds[j] for place, j in enumerate(used)}
        n_rows, self.pairs = len(self.cells), []
        self.n_parts, target = max(2, n_rows // _PART_ROWS), read_target(None, n_rows, "auto")
        for _ in range(min(-(-_ATTACKED_ROWS // n_rows), _MAX_TRIALS) if used else 0):
            dealt = np.lexsort((rng.random(n_rows), self.classes))
            self.pairs.append(
                [
                    (rows, LabelledTable(self.cells, target, rows, self.kinds, (), min_count))
                    for rows in (dealt[:: self.n_parts], dealt[1 :: self.n_parts])
                ]
            )

    def attack(self, smoothing: Smoothing) -> Leak:
        """Attack the parts, and scale the attacks' gains to the size of the whole table."""
        found: list[Any] = []
        for pair in self.pairs:
            real = [self.cells.iloc[rows].assign(y=self.classes[rows]) for rows, _ in pair]
            made = [self._generate(*part, smoothing) for part in pair]
            kinds = self.kinds | {"y": "categorical"}
            one = align(real[0], made[0], real[1], reference=made[1], column_types=kinds)
            sides = one, one.mirrored()
            found.append(
                [
                    np.mean([membership(side).auc for side in sides]),
                    np.mean([closer_to_train(side) for side in sides]),
                    *(reference_attack_auc(one, ridge) for ridge in _RIDGES),
                ]
            )
        member, closer, *ratios = np.mean(found or [[0.5] * 3], axis=0).tolist()
        # Both parts are members here, one on each side of the ratio, which doubles its gain.
        gain = ndtri(min(max(ratios), 1 - 1 / len(self.cells) ** 2)) / 2 / self.n_parts**0.5
        # Models grow with their tables, so the distance attacks fade more slowly than that one.
        fading = self.n_parts**-0.25
        return Leak(0.5 + (member - 0.5) * fading, 0.5 + (closer - 0.5) * fading, float(ndtr(gain)))

    def _generate(self, rows: Ints, table: LabelledTable, smoothing: Smoothing) -> pd.DataFrame:
        sequence = Sequence(table.encoded, self.classes[rows], smoothing, self.rng)
        new = sequence.draw(sequence.start(self.classes[rows]), {}, self.rng)
        return table.cells(new.quantiles, new.codes, self.rng).copy().assign(y=new.labels)
