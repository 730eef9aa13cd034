"""An encoded table made ready for private sampling, as a whole or under conditions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.generate.blocks import BLOCK_ROWS, Maker, Rows
from tabpfgen.generate.private.audit import NOT_PRIVATE, Protection, choose_smoothing
from tabpfgen.generate.private.experts import ModelChoice
from tabpfgen.generate.private.judge import Judge
from tabpfgen.generate.private.labelling import relabel
from tabpfgen.generate.private.sequence import Pools, Sequence
from tabpfgen.model._tabpfn import load_model
from tabpfgen.reduce.strata import apportion, members
from tabpfgen.table.conditions import GRID
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.target import Target

_ROWS_PER_COUNT, _MIN_ROWS = 4, 12
# A block is calibrated as if it were the table, so it has at least the table's rows, within these.
_WHOLE_ROWS = (200, 2000)
# A judge adds a leak of its own, for which a table this short or this smooth has no room.
_JUDGED_ROWS, _JUDGED_SMOOTHING = 80, 10
_JUDGED_CLASSES = 10
# Conditions take their joint distribution from a synthetic table if this many of its rows match.
_MATCHES = 100


def refuse_exposed(target: Target, min_count: int) -> None:
    """Refuse a table, or a class, too small for anyone to hide in."""
    least, counts = max(_ROWS_PER_COUNT * min_count, _MIN_ROWS), np.bincount(target.codes)
    if counts.sum() < least:
        raise ValueError(
            f"A table of {counts.sum()} rows cannot be protected: it takes {least}. {NOT_PRIVATE}"
        )
    if target.classes is not None and counts.min() < min_count:
        small = target.classes[counts < min_count].tolist()
        names = ", ".join(map(repr, small[:10])) + ", ..." * (len(small) > 10)
        raise ValueError(
            f"Fewer than {min_count} rows are of class {names}, and new rows would give them away. "
            f"Merge or drop such classes, or set the target's type to continuous. {NOT_PRIVATE}"
        )


class PrivateSource:
    """Makes rows whose leak has been measured. With no `model`, TabPFN takes no part.

    `tick` is called after each stage of the fit.
    """

    def __init__(
        self,
        table: LabelledTable,
        model: ModelChoice | None,
        protection: Protection,
        rng: np.random.Generator,
        tick: Callable[[], object],
    ) -> None:
        self.table = table
        self.smoothing, self.leak = choose_smoothing(table, protection, rng, tick)
        self.sequence = Sequence(table.encoded, table.class_codes, self.smoothing, rng)
        tick()
        self.shares = np.ones(1) if table.classes is None else table.labels.shares
        self.judge = None
        n_variables = len(table.codec.scales) + table.codec.codes.shape[1]
        n_labels = len(table.labels.shares)
        if (
            table.target_type is not None
            and 1 < n_labels <= _JUDGED_CLASSES
            and n_variables > (table.classes is None)
            and len(table.class_codes) >= _JUDGED_ROWS
            and np.bincount(table.labels.of_rows).min() > 1
            and self.smoothing.broad <= _JUDGED_SMOOTHING
        ):
            fits = model is not None and n_labels <= load_model(*model).max_classes
            self.judge = Judge(table, model if fits else None, rng)

    def make_whole(self, labels: Ints, rng: np.random.Generator) -> Rows:
        """Make a row for each label, where the labels are in the table's shares."""
        least = np.clip(len(self.table.class_codes), *_WHOLE_ROWS)
        padded = rng.permutation(np.r_[labels, self._labels(max(least - len(labels), 0))])
        rows = self.sequence.draw(self.sequence.start(padded), rng)
        if self.judge is not None:
            rows = relabel(rows, self.judge, rng)
        picks = np.empty(len(labels), dtype=np.int64)
        for wanted, made in zip(members(labels), members(rows.labels), strict=False):
            picks[wanted] = rng.choice(made, len(wanted), replace=False)
        return rows.take(picks)

    def conditional(
        self, allowed: dict[int, Floats], keep_labels: bool, rng: np.random.Generator
    ) -> Maker:
        """Return a maker of rows whose variables take only the `allowed` values.

        The sequence is fitted again with those variables first, so that the others follow them.
        The classes follow them too, unless `keep_labels`.
        """
        sequence, pool = self.sequence, None
        if allowed:
            pool = sequence.draw(sequence.start(self._labels(BLOCK_ROWS)), rng)
            table = self.table
            sequence = Sequence(
                table.encoded, table.class_codes, self.smoothing, rng, allowed, keep_labels
            )
        return partial(self._make_conditional, sequence, sequence.pools(rng), allowed, pool)

    def _make_conditional(
        self,
        sequence: Sequence,
        pools: Pools,
        allowed: dict[int, Floats],
        pool: Rows | None,
        labels: Ints,
        rng: np.random.Generator,
    ) -> Rows:
        rows = sequence.start(labels)
        if pool is not None:
            drawn = np.column_stack([pool.quantiles, pool.codes])
            # A single value needs no distribution, and hardly any row would match a number.
            loose = np.array([v for v, values in allowed.items() if len(values) > 1], dtype=int)
            matches = np.ones(len(drawn), dtype=bool)
            for v, values in allowed.items():
                is_code = v >= sequence.n_numbers
                near = _is_near(drawn[:, v], values)
                weights = (drawn[:, v] == values[:, None]).sum(1) + 0.1 if is_code else None
                rows[:, v] = rng.choice(
                    values, len(rows), p=None if weights is None else weights / weights.sum()
                )
                matches &= near if is_code or v in loose else True
            groups = members(labels) if sequence.keeps_labels else [np.arange(len(labels))]
            for label, own in enumerate(groups):
                donors = np.flatnonzero(
                    matches & ((pool.labels == label) | (not sequence.keeps_labels))
                )
                if len(donors) >= _MATCHES:
                    rows[np.ix_(own, loose)] = drawn[np.ix_(rng.choice(donors, len(own)), loose)]
        return sequence.draw(rows, rng, pools)

    def _labels(self, n_rows: int) -> Ints:
        return np.repeat(np.arange(len(self.shares)), apportion(n_rows, self.shares))


def _is_near(found: Floats, values: Floats) -> Bools:
    """Whether each quantile or code is one of the values, give or take their grid."""
    return np.abs(found - nearest(np.sort(values), found)) <= 0.5 / GRID
