"""How much smoothing a table needs, found by attacking trial runs on two parts of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.flow import Flow, Steps
from tabpfgen.core.private_rows import PrivateSource
from tabpfgen.core.teacher import Teacher, can_teach
from tabpfgen.evaluation import attacks
from tabpfgen.evaluation.tables import Tables, align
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
# The teacher and the chains add leaks, for which a table this short or this smooth has no room.
_MIN_PEOPLE, _WHOLE_SMOOTHING = 80, 10
# The teacher knows nothing of a person's other rows, so this share of rows must have none.
_MIN_ALONE = 0.8
_PART_CELLS, _PART_PEOPLE, _PART_ROWS = 40_000, (1000, 3000), 6000
# A part has at least this many rows of a long history, or it would show nothing of its course.
_PART_TURNS = 20
# Trials of a short table are repeated until they have attacked this many people, or columns.
_ATTACKED_PEOPLE, _ATTACKED_COLUMNS, _MAX_TRIALS = 400, 150, 6
# A close call is tried on further splits, until this many people have been attacked.
_SURE_PEOPLE = 4000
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
# Chains buy twice the fidelity for a leak that the trees do, so they may go up to these gains.
_CHAINS_LIMIT = np.array(Leak(0, 0.025, 0.05, 0))
# Up to this smoothing, and if they can move this share of the cells, the proposal alone is held to
# this share of that membership gain.
_ROOM_SMOOTHING, _ROOM_REACH, _ROOM = 12.0, 0.7, 0.8
# The trials' own noise, times the root of the people, is no reason to smooth or to refuse.
_NOISE = np.array(Leak(0.4, 0.35, 0.6, 0.2))
# But noise lets no membership gain over the limit through, as the report would fail it, except in
# a table of fewer rows than this: no report could tell there, and more smoothing would empty it.
_SHORT_ROWS = 600
# With no smoothing left to try, a table is refused only for a gain of this many times the noise.
_CERTAIN = 3
# Otherwise it gets the least smoothing that leaks no more than the most, within this much noise.
_NO_WORSE = 0.25


class Protection(NamedTuple):
    """`TabPFGen`'s `min_count` and least `smoothing`, and the new rows for each real one."""

    min_count: int
    smoothing: float
    release: float


class _Path(NamedTuple):
    """What the search sets: the proposal's smoothing, the chains' steps, and a teacher or none."""

    smoothing: Smoothing
    n_steps: int = 0
    is_taught: bool = False


class _Outcome(NamedTuple):
    """The gains found with one path, and those that it is allowed."""

    path: _Path
    gains: Floats
    allowed: Floats


class _Part(NamedTuple):
    """Some of a table's rows, as a table, and the seed of every draw from them."""

    rows: Ints
    table: LabelledTable
    seed: int


def calibrate(
    table: LabelledTable,
    steps: Steps,
    protection: Protection,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[PrivateSource, Leak]:
    """Return the least smooth source tried that protects the table, and the leak that is left.

    With 0 `steps`, TabPFN takes no part. `tick` is called after each stage.
    """
    trials, n_people = _Trials(table, steps, protection, rng), len(table.owners)
    tried = list(_search(trials, Smoothing(protection.smoothing, protection.smoothing), tick))
    chosen, noise = tried[-1], _NOISE / n_people**0.5
    if (chosen.gains > np.maximum(chosen.allowed, _CERTAIN * noise)).any():
        size = f"{n_people:,} {'people' if table.owners.repeat else 'rows'}"
        raise ValueError(
            f"A table of {size} and {len(table.columns):,} columns cannot be protected: even from "
            "its smoothest model, an attacker can tell who was in it. Drop columns, merge small "
            f"categories or add rows. {NOT_PRIVATE}"
        )
    if chosen.path.smoothing.broad == MAX_SMOOTHING:
        # What is left is that a sample differs from its population, which no smoothing removes.
        floor = chosen.gains + _NO_WORSE * noise
        chosen = next(one for one in tried if (one.gains <= np.maximum(one.allowed, floor)).all())
    source = trials.source(table, chosen.path, rng)
    tick()
    return source, Leak(*chosen.gains.tolist())


def _search(
    trials: "_Trials", smoothing: Smoothing, tick: Callable[[], object]
) -> Iterator[_Outcome]:
    """Try the whole path with ever more smoothing, until it passes or none is left.

    The chains give way before the proposal does. They rebuild what smoothing takes out, so more of
    that would not lower their leak.
    """
    while True:
        path, found = trials.whole_path(smoothing), trials.attack(smoothing, tick)
        excess, ceiling = found.gains / found.allowed, np.maximum(found.allowed, _CHAINS_LIMIT)
        if path.n_steps and smoothing.local < _ROOM_SMOOTHING and trials.reach > _ROOM_REACH:
            excess[1] = max(excess[1], found.gains[1] / (_ROOM * ceiling[1]))
        if excess.max() <= 1 and path.n_steps:
            fitted = _fit_steps(trials, found._replace(path=path, allowed=ceiling), tick)
            if fitted.path.n_steps:
                yield fitted
                return
        path = path._replace(n_steps=0)
        if excess.max() <= 1 and path.is_taught:
            found = _Outcome(path, found.gains + trials.added_by(path, tick), found.allowed)
            excess = found.gains / found.allowed
        yield found
        if excess.max() <= 1 or smoothing.broad == MAX_SMOOTHING:
            return
        smoothing = _raise(smoothing, near=float(excess[:3].max()), far=excess[3])


def _fit_steps(trials: "_Trials", proposed: _Outcome, tick: Callable[[], object]) -> _Outcome:
    """Return the most steps whose leak fits on top of the proposal's, and the teacher's."""
    path, gains, ceiling = proposed
    whole = gains + trials.added_by(path, tick)
    if path.is_taught and (whole > ceiling).any():
        # The teacher leaks as much after fewer steps.
        gains = np.minimum(gains + trials.added_by(path._replace(n_steps=0), tick), whole)
    # The first steps leak most: about as the square root of their number.
    room = np.where(whole > ceiling, (ceiling - gains) / (whole - gains).clip(1e-9), 1)
    n_steps = int(path.n_steps * room.min().clip(0) ** 2)
    gains = gains + (whole - gains) * (n_steps / path.n_steps) ** 0.5
    return _Outcome(path._replace(n_steps=n_steps), gains, ceiling)


def _can_teach(table: LabelledTable) -> bool:
    totals = table.owners.totals
    is_alone = table.clock is None and (totals == 1).sum() >= _MIN_ALONE * totals.sum()
    return can_teach(table) and bool(is_alone)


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
        steps: Steps,
        protection: Protection,
        rng: np.random.Generator,
    ) -> None:
        codec, self.table, self.steps, self.rng = table.codec, table, steps, rng
        self.min_count = protection.min_count
        self.reach = Flow(table, steps).reach if steps.count else 0.0
        self.release = np.clip(protection.release, 1, _MAX_RELEASE)
        used = [j for j, kind in enumerate(codec.kinds) if kind != "id"]
        self.cells = pd.DataFrame(Numbers(codec.table, codec.kinds).plain(codec.table)[:, used])
        self.kinds: dict[Any, str] = {place: codec.kinds[j] for place, j in enumerate(used)}
        self.clock = used.index(table.clock) if table.clock in used else None
        self.inherited = frozenset(place for place, j in enumerate(used) if j in table.inherited)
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
        if table.owners.repeat and not _can_teach(table):
            n_trials = max(
                n_trials,
                min(
                    _PANEL_PEOPLE / n_people,
                    _PART_CELLS * 4 / self.cells.size if used else 0,
                    _MAX_TRIALS,
                ),
            )
        self.n_trials = int(np.ceil(n_trials)) if used else 0
        self.max_trials = max(self.n_trials, min(_SURE_PEOPLE // n_people, _MAX_TRIALS))
        self.pairs: list[list[_Part]] = []
        self.teachers: dict[LabelledTable, Teacher] = {}
        self.found: dict[tuple[_Path, int], Floats] = {}

    def whole_path(self, smoothing: Smoothing) -> _Path:
        """Return the path with all that the table, so smoothed, has room for."""
        if len(self.table.owners) < _MIN_PEOPLE or smoothing.broad > _WHOLE_SMOOTHING:
            return _Path(smoothing)
        return _Path(smoothing, self.steps.count if self.reach else 0, _can_teach(self.table))

    def source(self, part: LabelledTable, path: _Path, rng: np.random.Generator) -> PrivateSource:
        """Put a path together for the table, or for a part of it."""
        # A part moves the classes that the whole table would.
        least = max(self.steps.min_people * len(part.owners) / len(self.table.owners), 2)
        steps = replace(self.steps, count=path.n_steps, min_people=least)
        if path.is_taught and part not in self.teachers and _can_teach(part):
            model = self.steps.model if self.steps.count else None
            self.teachers[part] = Teacher(part, model, self.rng)
        teacher = self.teachers.get(part) if path.is_taught else None
        return PrivateSource(part, self.min_count, path.smoothing, steps, teacher, rng)

    def attack(self, smoothing: Smoothing, tick: Callable[[], object]) -> _Outcome:
        """Attack the proposal alone. A close call gets more trials."""
        path, allowed = _Path(smoothing), _allowed(smoothing, self.table.owners)
        if not self.n_trials:
            return _Outcome(path, np.zeros(len(_AIM)), allowed)
        for n_trials in range(self.n_trials, self.max_trials + 1):
            gains = self._gains(path, n_trials, tick)
            noise = _NOISE / (len(self.table.owners) * n_trials / self.n_trials) ** 0.5
            if (gains > allowed + noise).any() or (gains < _ROOM * allowed - noise / 2).all():
                break
        return _Outcome(path, gains, allowed)

    def added_by(self, path: _Path, tick: Callable[[], object]) -> Floats:
        """Return what the chains and the teacher add to the gains on the same proposed rows."""
        whole, alone = (self._gains(p, self.n_trials, tick) for p in (path, _Path(path.smoothing)))
        return (whole - alone).clip(0)

    def _gains(self, path: _Path, n_trials: int, tick: Callable[[], object]) -> Floats:
        """Return the attacks' gains, as in `Leak`, scaled to the size of the whole table."""
        owners = self.table.owners
        for trial in range(n_trials):
            if trial == len(self.pairs):
                parts = owners.deal(self.table.class_codes, self.n_parts, self.rng)[:2]
                self.pairs.append([self._part(rows) for rows in parts])
            if (path, trial) not in self.found:
                self.found[path, trial] = self._attack_pair(path, self.pairs[trial])
                tick()
        found = [self.found[path, trial] for trial in range(n_trials)]
        by_distance, by_history, by_ratio = np.split(np.mean(found, axis=0), [3, 4])
        by_distance[1] = max(by_distance[1], by_history[0])
        # Both parts are members here, one on each side of the ratio, which doubles its reach.
        reach = ndtri(min(by_ratio.max(), 1 - 1 / len(owners) ** 2)) / 2 / self.n_parts**0.5
        # Models grow with their tables, so the distance attacks fade more slowly than that one.
        # A person's mean distance follows the columns' shapes, not the trees, and fades faster.
        fading = max(self.n_parts ** -(0.5 if self.is_by_means else 0.25), 0.75)
        return np.r_[by_distance * fading, ndtr(reach) - 0.5]

    def _attack_pair(self, path: _Path, pair: list[_Part]) -> Floats:
        classes, people = self.table.class_codes, self.table.owners.of_rows
        real = [self.cells.iloc[part.rows].assign(y=classes[part.rows]) for part in pair]
        made, new_people = zip(*(self._generate(part, path) for part in pair), strict=True)
        one = align(
            real[0],
            made[0],
            real[1],
            reference=made[1],
            column_types=self.kinds | {"y": "categorical"},
            people=(people[pair[0].rows], people[pair[1].rows]),
        )
        sides = [
            replace(side, synthetic_people=own)
            for side, own in zip((one, one.mirrored()), new_people, strict=True)
        ]
        by_distance = np.mean(
            [_by_distance(side, self.clock is not None) for side in sides], axis=0
        )
        return np.r_[by_distance, [attacks.reference_attack_auc(one, ridge) for ridge in _RIDGES]]

    def _part(self, rows: Ints) -> _Part:
        if len(rows) > _PART_ROWS and self.clock is not None:
            # Everyone's history is cut off at the same turn.
            turns = self.table.owners.turns[rows]
            rows = rows[turns <= max(np.sort(turns)[_PART_ROWS], _PART_TURNS)]
        elif len(rows) > _PART_ROWS and self.table.owners.repeat:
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
        roles: Any = {"clock": self.clock, "inherited": self.inherited}
        part = LabelledTable(cells, target, every, types, (), self.min_count, owners, **roles)
        return _Part(rows, part, int(self.rng.integers(2**63)))

    def _generate(self, part: _Part, path: _Path) -> tuple[pd.DataFrame, Ints]:
        table, rng = part.table, np.random.default_rng(part.seed)
        source = self.source(table, path, rng)
        labels = np.resize(rng.permutation(table.class_codes), round(self.release * len(part.rows)))
        new = source.draw(labels, source.deal(labels, rng), rng)
        classes = new.labels if table.classes is None else table.classes.to_numpy()[new.labels]
        people = None if table.clock is None else Owners(new.people)
        cells = table.cells(new.quantiles, new.codes, rng, None, people)
        return cells.copy().assign(y=classes), new.people


def _by_distance(tables: Tables, is_ordered: bool) -> list[float]:
    rows = np.vstack([tables.real, tables.holdout])
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    is_member, copied = attacks.by_person(tables, attacks.is_near_copied(tables, rows, gaps))
    return [
        float(copied[is_member].mean() - copied[~is_member].mean()),
        attacks.rank_members(*attacks.by_person(tables, gaps)).auc - 0.5,
        attacks.closer_to_train(tables) - 0.5,
        attacks.history_membership(tables).auc - 0.5 if is_ordered else -np.inf,
    ]
