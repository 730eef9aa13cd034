"""One column's last word: a number's guess corrected by trees, or a category's probabilities."""

import os
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from tabpfgen._arrays import Floats
from tabpfgen._learners import boosted, boosting_task, fit_quietly
from tabpfgen.impute.neighbours import Neighbours

_TREES = {
    "learning_rate": 0.15,
    "min_data_in_leaf": 8,
    "feature_fraction": 0.6,
    "lambda_l2": 3,
    "max_bin": 63,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_TREE_ROWS, _FOLDS, _LONG_ROWS = 60, 3, 4000
_ROUNDS, _PATIENCE = 150, 6
# A correction that takes less than this share off the squared error is not worth its time.
_LEAST_GAIN = 0.01
_MAX_DONORS, _UNSEEN_DONORS, _SPIKE_SHARE = 120, 10, 0.05
# TabPFN's time grows with the square of the rows, and its lead over a linear model shrinks.
_TABPFN_ROWS, _TABPFN_LEVELS = 500, 10
_TABPFN_SHARE, _LINEAR_SHARE = 0.5, 0.3
# Boosting grows a tree for each level, so past this many a forest takes its place.
_BOOSTED_LEVELS, _FOREST_CELLS = 24, 100_000


class Evidence(NamedTuple):
    """What rows say of a cell: related columns with their gaps, and the joint model's guess."""

    others: Floats
    mean: Floats
    spread: Floats

    def for_number(self) -> Floats:
        """Return all of it as the columns of one matrix."""
        return np.column_stack(self)

    def for_category(self) -> Floats:
        """Return the columns and the guess, which for a category is of its standardized score."""
        return np.column_stack([self.others, self.mean.clip(-4, 4)])


class NumberModel:
    """Corrects the joint guess by the nearest rows, and then by boosted trees on what is left."""

    def __init__(self, seen: Evidence, values: Floats, rng: np.random.Generator) -> None:
        self.span, self.neighbours = (values.min(), values.max()), None
        can_learn = len(values) >= _TREE_ROWS and seen.others.shape[1]
        if can_learn:
            near = Neighbours(seen.others, seen.mean, values, rng)
            if _pays(values - seen.mean, values - near.own):
                self.neighbours, seen = near, seen._replace(mean=near.own)
        errors = values - seen.mean
        self.unit, self.boosters = errors.std() + 1e-300, list[lightgbm.Booster]()
        guesses, scored = seen.mean, np.arange(len(values))
        if can_learn:
            corrections = self._boost(seen.for_number(), errors / self.unit, rng)
            guesses = guesses + self.unit * corrections
            scored = np.flatnonzero(~np.isnan(corrections))
        self.values, self.spreads = values[scored], seen.spread[scored]
        self.guesses = guesses[scored].clip(*self.span)
        _, which, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        self.is_spike = counts[which] > max(_SPIKE_SHARE * len(scored), 2)

    def guess(self, rows: Evidence) -> Floats:
        """Return each row's expected value."""
        if self.neighbours is not None:
            rows = rows._replace(mean=self.neighbours.adjust(rows.others, rows.mean))
        x = rows.for_number()
        found = [booster.predict(x, num_threads=1) for booster in self.boosters]
        return (rows.mean + self.unit * np.mean(found or [0], axis=0)).clip(*self.span)

    def draw(self, rows: Evidence, rng: np.random.Generator) -> Floats:
        """Give each row the error made on a known cell with a like guess and a like spread."""
        guesses = self.guess(rows)
        ladders = np.sort(self.guesses), np.sort(self.spreads)

        def ranks(*keys: Floats) -> Floats:
            # Ties are spread at random, or the same few donors would serve all of them.
            sides = [
                [ladder.searchsorted(key, side) for ladder, key in zip(ladders, keys, strict=True)]
                for side in ("left", "right")
            ]
            return rng.uniform(*sides).T

        n_donors = min(len(self.values), round(5 * len(self.values) ** 0.5), _MAX_DONORS)
        turns = rng.integers(n_donors, size=len(guesses))
        near = KDTree(ranks(self.guesses, self.spreads)).query(
            ranks(guesses, rows.spread), range(1, turns.max() + 2)
        )[1]
        donors = near[np.arange(len(near)), turns]
        stretch = np.minimum(rows.spread / self.spreads[donors], 3)
        # A few donors show less than the full reach of the errors.
        stretch *= np.sqrt(1 + _UNSEEN_DONORS / n_donors)
        moved = guesses + (self.values - self.guesses)[donors] * stretch
        return np.where(self.is_spike[donors], self.values[donors], moved.clip(*self.span))

    def _boost(self, x: Floats, errors: Floats, rng: np.random.Generator) -> Floats:
        """Fit the boosters, and return the corrections for the rows that one has not seen."""
        errors = errors.clip(*np.quantile(errors, [0.001, 0.999], method="nearest"))
        is_long = len(x) > _LONG_ROWS
        folds = rng.permutation(len(x)) % (2 * _FOLDS if is_long else _FOLDS)
        options = _options(len(x), rng)
        data, found = lightgbm.Dataset(x, errors, params=options), np.full(len(x), np.nan)
        rounds = _ROUNDS
        for fold in range(1 if is_long else _FOLDS):
            held, seen = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            booster = lightgbm.train(
                options,
                data.subset(seen.tolist()),
                rounds,
                valid_sets=None if fold else [data.subset(held.tolist())],
                callbacks=None if fold else [lightgbm.early_stopping(_PATIENCE, verbose=False)],
            )
            found[held] = booster.predict(x[held], num_threads=1)
            if not fold:
                rounds = booster.best_iteration
                if not _pays(errors[held], (errors - found)[held]):
                    return np.zeros(len(x))
            self.boosters.append(booster)
        return found


class CategoryModel:
    """Trees with a second opinion: TabPFN's on a short table, and else a linear model's.

    `model` names TabPFN's checkpoint and its device.
    """

    def __init__(
        self,
        seen: Evidence,
        codes: Floats,
        model: tuple[str | os.PathLike[str], Any],
        rng: np.random.Generator,
    ) -> None:
        self.levels, y = np.unique(codes, return_inverse=True)
        x, n_levels = seen.for_category(), len(self.levels)
        self.shares = np.bincount(y) / len(y)
        self.booster = self.second = self.tabpfn = None
        if n_levels == 1 or not seen.others.shape[1]:
            return
        if n_levels > _BOOSTED_LEVELS:
            forest = ExtraTreesClassifier(
                30,
                max_features=0.6,
                max_leaf_nodes=max(_FOREST_CELLS // n_levels, 2),
                min_samples_leaf=2,
                random_state=int(rng.integers(2**31)),
            )
            self.second = fit_quietly(forest, np.nan_to_num(x), y)
            return
        if len(y) <= _TABPFN_ROWS and n_levels <= _TABPFN_LEVELS:
            # Only here is torch needed, which takes seconds to import.
            from tabpfgen.core.learners import TabPFN

            self.tabpfn = TabPFN(x.astype(np.float32), y, self.shares, model, rng)
        else:
            self.second = fit_quietly(LogisticRegression(C=0.5, tol=1e-3), np.nan_to_num(x), y)
        if len(y) >= _TREE_ROWS:
            options = _options(len(y), rng) | boosting_task(n_levels)
            self.booster = lightgbm.train(
                options, lightgbm.Dataset(x, y), 45 if n_levels == 2 else 25
            )

    def chances(self, rows: Evidence) -> Floats:
        """Return the probability of each of the `levels` in each row."""
        x = rows.for_category()
        found: Floats = np.tile(self.shares, (len(x), 1))
        if self.tabpfn is not None:
            found = self.tabpfn(x.astype(np.float32))
        elif self.second is not None:
            found = self.second.predict_proba(np.nan_to_num(x))
        if self.booster is None:
            return found
        share = _LINEAR_SHARE if self.tabpfn is None else _TABPFN_SHARE
        return share * found + (1 - share) * boosted(self.booster, x, len(self.levels))


def _pays(before: Floats, after: Floats) -> bool:
    return bool(np.var(after) < (1 - _LEAST_GAIN) * np.var(before))


def _options(n_rows: int, rng: np.random.Generator) -> dict[str, Any]:
    return _TREES | {
        "num_leaves": int(np.clip(n_rows**0.5 / 3, 5, 40)),
        "seed": rng.integers(2**31),
    }
