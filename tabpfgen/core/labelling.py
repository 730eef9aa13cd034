"""Targets for new rows, drawn from the teacher's predictions.

Two things would make them teach less than real targets do. Independent draws add a second helping
of noise to the one that the teacher learnt from, so the draws are balanced against each other. And
a model never finds a relation in full, so its predictions are sharpened until a linear model
finds as much in the new rows as in the real ones.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from scipy.stats import rankdata

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.linear import Strength
from tabpfgen.core.teacher import Teacher
from tabpfgen.proposals.rows import Rows

_SHARPNESS = (0.65, 3.0)
# The teacher shrinks what is not linear most. These gains on that part, for classes and for
# quantities, let boosted trees find about as much in the new rows as in the real ones.
_BENDS = (2.0, 1.15)
_HALVINGS = 5
# Log-odds in favour of the class that a row was made for, which knows what the teacher has missed.
_LOYALTY = 1.0
# A category is taken to rule a class out when chance would have put this many rows in both.
_RULE_ROWS = 5
_BALANCE = 3.0
_CUTS, _BOXES, _BALANCED_COLUMNS = 6, 400, 100
_OPTIONS = 4


def relabel(rows: Rows, teacher: Teacher, rng: np.random.Generator) -> Rows:
    """Redraw the targets of rows that make up a whole table. Each class keeps its count."""
    x, linear = inputs = teacher.inputs(rows)
    scores = teacher.predict(inputs)
    straight = Strength(linear).fitted(scores)
    scores = straight + _BENDS[teacher.pivot is not None] * (scores - straight)
    scores += linear @ teacher.slopes()
    basis, luck = (
        _basis(x, scores[:, -1] - scores.mean(1) * (scores.shape[1] > 1), rng),
        rng.random(len(x)),
    )
    # Leave-one-out scores depend on the number of rows, so both tables are cut to the same.
    n = min(len(x), len(teacher.truth))
    real = rng.permutation(len(teacher.truth))[:n]
    goal = Strength(teacher.design(teacher.real.take(real)))(teacher.truth[real])
    strength = Strength(linear[:n])

    if (pivot := teacher.pivot) is not None:
        noise, ladder = _residuals(scores[:, 0], teacher, basis, luck, rng), np.sort(teacher.truth)

        def quantiles(sharpness: float) -> Floats:
            return (rankdata(scores[:, 0] + noise / sharpness, "ordinal") - luck) / len(x)

        def excess(found: Floats) -> float:
            return strength(ladder[(found[:n] * (len(ladder) - 1)).round().astype(int)]) - goal

        rows.quantiles[:, pivot] = _sharpen(quantiles, excess)
        return rows

    counts, own = np.bincount(rows.labels, minlength=scores.shape[1]), np.eye(scores.shape[1])
    scores += _LOYALTY * own[rows.labels] - 30 * is_ruled_out(rows, teacher.real)

    def classes(sharpness: float) -> Ints:
        log_p = fit_shares(scores * sharpness, counts)
        labels = _walk(np.exp(log_p), own - np.exp(log_p)[:, None], basis, luck)
        return even_out(labels, log_p, counts)

    rows.labels = _sharpen(classes, lambda found: strength(found[:n]) - goal)
    return rows


def _sharpen(draw: Callable[[float], Any], excess: Callable[[Any], float]) -> Any:
    """Search for the sharpness whose draw has no excess strength."""
    low, high = _SHARPNESS
    for _ in range(_HALVINGS):
        found = draw(middle := (low * high) ** 0.5)
        low, high = (middle, high) if excess(found) < 0 else (low, middle)
    return found


def _basis(x: Floats, lead: Floats, rng: np.random.Generator) -> Floats:
    """Mark the regions in which draws should even out: half-spaces, boxes and bands of scores."""
    x = np.nan_to_num(x[:, rng.permutation(x.shape[1])[:_BALANCED_COLUMNS]], nan=-4)
    halves = np.hstack(
        [x > cut for cut in np.quantile(x, (np.arange(_CUTS) + 0.5) / _CUTS, axis=0)]
    )
    sides = np.hstack([halves, ~halves])
    boxes = sides[:, rng.integers(sides.shape[1], size=(3, _BOXES))].all(1)
    bands = lead[:, None] >= np.quantile(lead, np.linspace(0, 0.98, 12))
    parts = [part - part.mean(0, dtype=np.float32) for part in (halves, boxes)]
    parts = [part / np.sqrt(np.square(part).sum(1).mean() + 1e-9) for part in parts]
    return np.hstack([*parts, bands / 5], dtype=np.float32)


def _walk(chances: Floats, effects: Floats, basis: Floats, luck: Floats) -> Ints:
    """Pick an option for each row in turn, leaning against the errors of the rows before it."""
    errors = np.zeros((basis.shape[1], effects.shape[2]), dtype=np.float32)
    picks, size = np.empty(len(basis), dtype=np.int64), 4 if len(basis) < 1500 else 16
    for rows in (slice(start, start + size) for start in range(0, len(basis), size)):
        lean = _BALANCE * np.einsum("rod,rd->ro", effects[rows], basis[rows] @ errors)
        totals = (chances[rows] * np.exp(-lean.clip(-8, 8))).cumsum(1)
        picks[rows] = (totals[:, :-1] < luck[rows, None] * totals[:, -1:]).sum(1)
        errors += basis[rows].T @ effects[rows][np.arange(len(totals)), picks[rows]].astype(
            np.float32
        )
    return picks


def _residuals(
    scores: Floats, teacher: Teacher, basis: Floats, luck: Floats, rng: np.random.Generator
) -> Floats:
    """Give each row the teacher's error on a real row with a similar score."""
    order = np.argsort(teacher.scores[:, 0])
    known, errors = (
        teacher.scores[order, 0],
        (teacher.truth[teacher.held] - teacher.scores[:, 0])[order],
    )
    width = int(max(20, len(known) ** (2 / 3) / 2))
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(errors, width), axis=1)
    starts = np.clip(known.searchsorted(scores) - width // 2, 0, len(windows) - 1)
    places = (np.arange(_OPTIONS) + rng.random((len(scores), _OPTIONS))) / _OPTIONS * width
    options = windows[starts[:, None], places.astype(int)]
    effects = (options - options.mean(1, keepdims=True)) / (errors.std() + 1e-12)
    picks = _walk(np.ones(options.shape), effects[..., None], basis, luck)
    return options[np.arange(len(picks)), picks]


def is_ruled_out(rows: Rows, real: Rows) -> Any:
    """Whether each row has a category that real rows of each other class never have."""
    sizes = np.bincount(real.labels)
    ruled_out = np.zeros((len(rows.labels), len(sizes)), dtype=bool)
    for codes, real_codes in zip(rows.codes.T, real.codes.T, strict=True):
        counts = np.zeros((real_codes.max() + 1, len(sizes)))
        np.add.at(counts, (real_codes, real.labels), 1)
        expected = counts.sum(1, keepdims=True) * sizes / sizes.sum()
        ruled_out |= ((counts == 0) & (expected >= _RULE_ROWS))[codes]
    ruled_out[np.arange(len(ruled_out)), rows.labels] = False
    return ruled_out


def fit_shares(logits: Floats, counts: Ints) -> Floats:
    """Shift each class's logits until its expected count is the wanted one."""
    for _ in range(30):
        logits = logits + np.log((counts + 1e-9) / (softmax(logits, axis=1).sum(0) + 1e-9))
    return log_softmax(logits, axis=1)


def even_out(labels: Ints, log_p: Floats, counts: Ints) -> Ints:
    """Move the rows that mind it least, until each class has its count."""
    while (surplus := np.bincount(labels, minlength=len(counts)) - counts).any():
        short, movable = surplus.argmin(), np.flatnonzero(surplus[labels] > 0)
        labels[movable[(log_p[movable, short] - log_p[movable, labels[movable]]).argmax()]] = short
    return labels
