"""How a target is read, and the labels that TabPFN is given: classes, or bins of a column."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.codec import Encoded
from tabpfgen.table.limits import MAX_CLASSES
from tabpfgen.table.numbers import to_floats

_MAX_WHOLE_CLASSES = 50
_BELL_VALUES = 5
_MAX_BINS = 8
_BIN_ROWS = 40
# A target with more values than this is doubted as classes if its values have fewer rows than this.
_SURE_CLASSES, _CLASS_ROWS = 10, 5
_IF_MEANT = "If each is a class, set the generator's target_type (--target-type) to 'classes'."


@dataclass(frozen=True)
class Target:
    """A target as it was read. `codes` numbers the sorted `classes`, and is all 0 without any."""

    values: pd.Series
    type: str | None
    codes: Ints
    classes: pd.Series | None = None


@dataclass(frozen=True)
class Labels:
    """The label of each encoded row, numbered from 0, and each label's share of the whole table.

    Where the labels are bins, `pivot` is the numeric variable that was cut into them.
    """

    of_rows: Ints
    shares: Floats
    pivot: int | None = None

    def random_rows(self, labels: Ints, rng: np.random.Generator) -> Ints:
        """Pick a row of each given label."""
        by_label, sizes = np.argsort(self.of_rows, kind="stable"), np.bincount(self.of_rows)
        return by_label[(sizes.cumsum() - sizes)[labels] + rng.integers(sizes[labels])]

    def bins_of(self, quantiles: Floats) -> Ints:
        """Return the bin in which each row's pivot lies."""
        if self.pivot is None:
            return np.zeros(len(quantiles), dtype=np.int64)
        return np.searchsorted(self.shares.cumsum()[:-1], quantiles[:, self.pivot], side="right")

    def confine(self, quantiles: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
        """Redraw the pivot wherever it lies outside the bin that the row was made for."""
        if self.pivot is not None:
            edges, outside = np.r_[0, self.shares.cumsum()], self.bins_of(quantiles) != labels
            low, high = edges[labels[outside]], edges[labels[outside] + 1]
            quantiles[outside, self.pivot] = rng.uniform(low, high)
        return quantiles


def read_target(y: pd.Series | None, n_rows: int, target_type: str) -> Target:
    """Read a target as "classes" or "continuous", or as its values suggest for "auto"."""
    no_classes = np.zeros(n_rows, dtype=np.int64)
    if y is None:
        return Target(pd.Series(), None, no_classes)
    if (_infer_type(y) if target_type == "auto" else target_type) == "continuous":
        if np.isnan(to_floats(y)).any():
            raise ValueError("A continuous target must hold numbers or dates. Read it as classes.")
        return Target(y, "continuous", no_classes)
    codes = pd.factorize(y, sort=True)[0]
    if codes.max() >= MAX_CLASSES:
        raise ValueError(
            f"The target has {codes.max() + 1:,} different values, and at most {MAX_CLASSES:,} "
            "classes are supported. Check that it is the right column, or group its values."
        )
    examples = np.empty(codes.max() + 1, dtype=np.int64)
    examples[codes] = np.arange(n_rows)
    return Target(y, "classes", codes, y.take(examples))


def _infer_type(y: pd.Series) -> str:
    """Return "continuous" for times, fractions and many whole numbers, and otherwise "classes"."""
    n_distinct = y.nunique()
    if n_distinct <= 2:
        return "classes"
    held = infer_dtype(y)
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):
        few = n_distinct <= min(_MAX_WHOLE_CLASSES, max(3, len(y) / 2))
        return "classes" if few and is_whole(y) else "continuous"
    return "continuous" if held.startswith(("date", "timedelta")) else "classes"


def is_quantity(y: pd.Series, target_type: str) -> bool:
    """Whether the balancer reads a target as continuous. Many numbered classes stay classes."""
    if target_type != "auto":
        return target_type == "continuous"
    if infer_dtype(y) not in ("integer", "floating", "mixed-integer-float", "decimal"):
        return False
    return (y.nunique() > 2 and not is_whole(y)) or _is_scattered(y.astype(object).value_counts())


def refuse_false_classes(y: pd.Series) -> None:
    """Refuse to balance a target whose values are amounts, names or respellings of one class."""
    counts = y.astype(object).value_counts()
    if _is_scattered(counts):
        subject = "The target" if y.name is None else f"The target {y.name!r}"
        raise ValueError(
            f"{subject} has {len(counts):,} different values in {len(y):,} rows, as a continuous "
            f"quantity or an id has. Cut it into classes, or augment the table. {_IF_MEANT}"
        )
    commonest: dict[str, str] = {}
    for label in (label for label in counts.index if isinstance(label, str)):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        usual = commonest.setdefault(key, label)
        # Case is all that tells letters apart, or genotypes such as AA, Aa and aa.
        is_letter = len(set(key)) == 1 and counts[label] >= _CLASS_ROWS
        if label != usual and not is_letter:
            raise ValueError(
                f"The target has both {usual!r} and {label!r}, which differ only in letter case, "
                f"spaces or a full stop. Spell them one way. {_IF_MEANT}"
            )


def _is_scattered(counts: pd.Series) -> bool:
    """Whether a target's values, counted here, repeat too little to be classes."""
    if len(counts) <= _SURE_CLASSES:
        return False
    if len(counts) > counts.sum() / 2:
        return True
    values = pd.Series(counts.index, dtype=object)
    if len(counts) <= 2 * _SURE_CLASSES or infer_dtype(values) == "string":
        return False
    # Classes are numbered in a row. Amounts leave gaps, and have rare values in their tails.
    numbers, rare = to_floats(values), (counts < _CLASS_ROWS).mean()
    if np.ptp(numbers) < 2 * len(counts):
        return bool(numbers.min() > 1 and rare > 0.5)
    return bool(rare > 0.1)


def is_bell_shaped(target: Target) -> bool:
    """Whether whole-number classes rise to one peak and fall again, as scores and counts do."""
    if target.classes is None or infer_dtype(target.classes) not in ("integer", "floating"):
        return False
    counts = np.bincount(target.codes)
    peak = counts.argmax()
    if len(counts) < (_BELL_VALUES if 0 < peak < len(counts) - 1 else 2 * _BELL_VALUES):
        return False
    uphill = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, -1, 1)
    noise = np.sqrt(counts[1:] + counts[:-1])
    return bool(counts[peak] >= 10 * min(counts[0], counts[-1]) and (uphill <= 3 * noise).all())


def is_whole(y: pd.Series) -> bool:
    """Whether no label is a fraction."""
    fractional = infer_dtype(y) in ("floating", "mixed-integer-float", "decimal")
    return not fractional or bool((y.to_numpy(dtype=float) % 1 == 0).all())


def choose_pivot(table: Encoded) -> int | None:
    """Pick a stand-in for an absent target: the complete numeric variable most tied to the rest."""
    complete = np.flatnonzero(table.gates < 0)
    if not len(complete):
        return None
    x = np.hstack([table.middles(), table.codes])
    x = (x - x.mean(0)) / (x.std(0) + 1e-9)
    return int(complete[np.square(x.T @ x[:, complete]).sum(0).argmax()])


def bin_variable(table: Encoded, variable: int | None) -> Labels:
    """Cut a variable into bins of about equal size, tied values together. None gives one bin."""
    labels = np.zeros(len(table.codes), dtype=np.int64)
    if variable is not None:
        middles = table.middles()[:, variable]
        n_bins = np.clip(len(middles) // _BIN_ROWS, 2, _MAX_BINS)
        labels = np.unique((middles * n_bins).astype(int), return_inverse=True)[1]
    return Labels(labels, np.bincount(labels) / len(labels), variable)
