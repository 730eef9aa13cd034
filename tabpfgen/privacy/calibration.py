"""How much smoothing a table needs, found by attacking trial runs on two parts of it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.learners import ModelChoice
from tabpfgen.core.private_rows import PrivateSource
from tabpfgen.core.teacher import Teacher, can_teach
from tabpfgen.evaluation import attacks
from tabpfgen.evaluation.tables import Tables, align
from tabpfgen.model._tabpfn import load_model
from tabpfgen.privacy.refusals import NOT_PRIVATE
from tabpfgen.proposals.column_model import Smoothing
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.owners import Owners
from tabpfgen.table.suppression import private_kinds
from tabpfgen.table.target import read_target

MAX_SMOOTHING = 32.0
# Once the trees are this much smoother than the linear terms, the terms follow.
_LAG = 4
# A teacher adds a leak of its own, for which a table this short or this smooth has no room.
_TAUGHT_PEOPLE, _TAUGHT_SMOOTHING = 80, 10
_PART_CELLS, _PART_PEOPLE, _PART_ROWS = 40_000, (1000, 3000), 6000
# Trials of a short table are repeated until they have attacked this many people, or columns.
_ATTACKED_PEOPLE, _ATTACKED_COLUMNS, _MAX_TRIALS = 400, 150, 6
# Without teachers trials are quick, and the gains against people with several rows vary more.
_PANEL_PEOPLE = 1200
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
_AIM, _LIMIT = np.array(Leak(0.006, 0.016, 0.035, 0.07)), np.array(Leak(0.04, 0.025, 0.11, 0.12))
# The trials' own noise, times the root of the people, is no reason to smooth or to refuse.
_NOISE = np.array(Leak(0.4, 0.35, 0.6, 0.2))
# But noise lets no membership gain over the limit through, as the report would fail it, except in
# a table of fewer rows than this: no report could tell there, and more smoothing would empty it.
_SHORT_ROWS = 600
# With no smoothing left to try, a table is refused only for a gain of this many times the noise.
_CERTAIN = 3
# Otherwise it gets the least smoothing that leaks no more than the most, within this much noise.
_NO_WORSE = 0.25
# Teachers join the trials once these are this near to passing without them, which is quicker.
_NEARLY = 1.2


class Protection(NamedTuple):
    """`TabPFGen`'s `min_count` and least `smoothing`, and the new rows for each real one."""

    min_count: int
    smoothing: float
    release: float


class _Outcome(NamedTuple):
    """The gains found with one smoothing, and those that it is allowed."""

    smoothing: Smoothing
    is_taught: bool
    gains: Floats
    allowed: Floats


def calibrate(
    table: LabelledTable,
    model: ModelChoice | None,
    protection: Protection,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[PrivateSource, Leak]:
    """Return the least smooth source tried that protects the table, and the leak that is left.

    With no `model`, TabPFN takes no part. `tick` is called after each stage of the fit.
    """
    if model is not None and len(table.labels.shares) > load_model(*model).max_classes:
        model = None
    trials, n_people = _Trials(table, model, protection, rng), len(table.owners)
    tried = list(_search(trials, Smoothing(protection.smoothing, protection.smoothing), tick))
    chosen, noise = tried[-1], _NOISE / n_people**0.5
    if (chosen.gains > np.maximum(chosen.allowed, _CERTAIN * noise)).any():
        size = f"{n_people:,} {'people' if table.owners.repeat else 'rows'}"
        raise ValueError(
            f"A table of {size} and {len(table.columns):,} columns cannot be protected: even from "
            "its smoothest model, an attacker can tell who was in it. Drop columns, merge small "
            f"categories or add rows. {NOT_PRIVATE}"
        )
    if chosen.smoothing.broad == MAX_SMOOTHING:
        # What is left is that a sample differs from its population, which no smoothing removes.
        floor = chosen.gains + _NO_WORSE * noise
        chosen = next(one for one in tried if (one.gains <= np.maximum(one.allowed, floor)).all())
    teacher = Teacher(table, model, rng) if chosen.is_taught else None
    tick()
    source = PrivateSource(table, protection.min_count, chosen.smoothing, teacher, rng)
    return source, Leak(*chosen.gains.tolist())


def _search(
    trials: "_Trials", smoothing: Smoothing, tick: Callable[[], object]
) -> Iterator[_Outcome]:
    """Try the whole path with ever more smoothing, until it passes or none is left."""
    owners = trials.table.owners
    needs_teacher, is_taught = len(owners) >= _TAUGHT_PEOPLE and can_teach(trials.table), False
    while True:
        needs_teacher &= smoothing.broad <= _TAUGHT_SMOOTHING
        is_taught &= needs_teacher
        gains, allowed = trials.attack(smoothing, is_taught, tick), _allowed(smoothing, owners)
        if (gains > allowed).any() and (gains < allowed + _NOISE / len(owners) ** 0.5).all():
            # Smoothing costs a table its relations for good, so a near miss gets a second draw.
            gains = (gains + trials.attack(smoothing, is_taught, tick)) / 2
        excess = gains / allowed
        if is_taught == needs_teacher:
            yield _Outcome(smoothing, is_taught, gains, allowed)
            if excess.max() <= 1 or smoothing.broad == MAX_SMOOTHING:
                return
        elif excess.max() <= _NEARLY:
            is_taught = True
            continue
        smoothing = _raise(smoothing, near=float(excess[:3].max()), far=excess[3])


def _allowed(smoothing: Smoothing, owners: Owners) -> Floats:
    """Return the gains, as in `Leak`, with which this smoothing passes."""
    used = np.log(smoothing) / np.log(MAX_SMOOTHING)
    allowed = _AIM + (_LIMIT - _AIM) * used[[0, 0, 0, 1]] + _NOISE / len(owners) ** 0.5
    allowed[1] = min(allowed[1], _LIMIT[1] * max(_SHORT_ROWS / len(owners.of_rows), 1) ** 0.5)
    return allowed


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
    """Pairs of parts of a table that share nobody. Each is the other's holdout and reference."""

    def __init__(
        self,
        table: LabelledTable,
        model: ModelChoice | None,
        protection: Protection,
        rng: np.random.Generator,
    ) -> None:
        codec, self.table, self.model, self.rng = table.codec, table, model, rng
        self.min_count = protection.min_count
        self.release = np.clip(protection.release, 1, _MAX_RELEASE)
        used = [j for j, kind in enumerate(codec.kinds) if kind != "id"]
        self.cells = pd.DataFrame(Numbers(codec.table, codec.kinds).plain(codec.table)[:, used])
        self.kinds: dict[Any, str] = {place: codec.kinds[j] for place, j in enumerate(used)}
        is_kept = table.target_type == "continuous" and codec.kinds[len(table.columns)] == "numeric"
        self.quantity = used.index(len(table.columns)) if is_kept else None
        n_people, n_columns = len(table.owners), max(len(used), 1)
        self.n_parts = max(
            2,
            int(n_people / np.clip(_PART_CELLS / n_columns, *_PART_PEOPLE)),
            min(len(self.cells) // _PART_ROWS, n_people // _ATTACKED_PEOPLE),
        )
        n_trials = min(_ATTACKED_PEOPLE / n_people, _ATTACKED_COLUMNS / n_columns, _MAX_TRIALS)
        self.is_by_means = len(self.cells) >= 2 * n_people
        if table.owners.repeat and not can_teach(table):
            n_trials = max(
                n_trials,
                min(
                    _PANEL_PEOPLE / n_people,
                    _PART_CELLS * 4 / self.cells.size if used else 0,
                    _MAX_TRIALS,
                ),
            )
        self.pairs = [
            [
                self._part(rows)
                for rows in table.owners.deal(table.class_codes, self.n_parts, rng)[:2]
            ]
            for _ in range(int(np.ceil(n_trials)) if used else 0)
        ]
        self.teachers: dict[LabelledTable, Teacher] = {}

    def attack(self, smoothing: Smoothing, is_taught: bool, tick: Callable[[], object]) -> Floats:
        """Return the attacks' gains, as in `Leak`, scaled to the size of the whole table."""
        found: list[Any] = []
        classes, owners = self.table.class_codes, self.table.owners
        for pair in self.pairs:
            real = [self.cells.iloc[rows].assign(y=classes[rows]) for rows, _ in pair]
            made = [self._generate(*part, smoothing, is_taught) for part in pair]
            one = align(
                real[0],
                made[0],
                real[1],
                reference=made[1],
                column_types=self.kinds | {"y": "categorical"},
                people=(owners.of_rows[pair[0][0]], owners.of_rows[pair[1][0]]),
            )
            by_distance = np.mean([_by_distance(one), _by_distance(one.mirrored())], axis=0)
            found.append([*by_distance, *(attacks.reference_attack_auc(one, r) for r in _RIDGES)])
            tick()
        if not found:
            return np.zeros(len(_AIM))
        by_distance, by_ratio = np.split(np.mean(found, axis=0), [3])
        # Both parts are members here, one on each side of the ratio, which doubles its reach.
        reach = ndtri(min(by_ratio.max(), 1 - 1 / len(owners) ** 2)) / 2 / self.n_parts**0.5
        # Models grow with their tables, so the distance attacks fade more slowly than that one.
        # A person's mean distance follows the columns' shapes, not the trees, and fades faster.
        fading = max(self.n_parts ** -(0.5 if self.is_by_means else 0.25), 0.75)
        return np.r_[by_distance * fading, ndtr(reach) - 0.5]

    def _part(self, rows: Ints) -> tuple[Ints, LabelledTable]:
        if len(rows) > _PART_ROWS and self.table.owners.repeat:
            rows = self.rng.choice(rows, _PART_ROWS, replace=False)
        cells = self.cells.iloc[rows].reset_index(drop=True)
        owners = Owners(self.table.owners.of_rows[rows])
        # A column may be too fine for a part alone, which says nothing of the whole table.
        kinds = private_kinds(cells, list(self.kinds.values()), (), owners, self.min_count)
        types = dict(enumerate(kinds))
        if self.table.classes is not None:
            target = read_target(pd.Series(self.table.class_codes[rows]), len(rows), "classes")
        elif self.quantity is None or len(types) == 1:
            target = read_target(None, len(rows), "auto")
        else:
            target = read_target(cells.pop(self.quantity), len(rows), "continuous")
            del types[self.quantity]
        every = np.arange(len(rows))
        return rows, LabelledTable(cells, target, every, types, (), self.min_count, owners)

    def _generate(
        self, rows: Ints, part: LabelledTable, smoothing: Smoothing, is_taught: bool
    ) -> pd.DataFrame:
        if is_taught and part not in self.teachers and can_teach(part):
            self.teachers[part] = Teacher(part, self.model, self.rng)
        teacher = self.teachers.get(part) if is_taught else None
        source = PrivateSource(part, self.min_count, smoothing, teacher, self.rng)
        labels = np.resize(self.rng.permutation(part.class_codes), round(self.release * len(rows)))
        new = source.draw(labels, source.deal(labels, self.rng), self.rng)
        classes = new.labels if part.classes is None else part.classes.to_numpy()[new.labels]
        return part.cells(new.quantiles, new.codes, self.rng).copy().assign(y=classes)


def _by_distance(tables: Tables) -> list[float]:
    rows = np.vstack([tables.real, tables.holdout])
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    is_member, copied = attacks.by_person(tables, attacks.is_near_copied(tables, rows, gaps))
    return [
        float(copied[is_member].mean() - copied[~is_member].mean()),
        attacks.rank_members(*attacks.by_person(tables, gaps)).auc - 0.5,
        attacks.closer_to_train(tables) - 0.5,
    ]
