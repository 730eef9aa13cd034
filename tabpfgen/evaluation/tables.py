"""Real, synthetic and held-out tables in one coding, whichever tool wrote them."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_bool_dtype, is_hashable, is_numeric_dtype

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.evaluation.space import Space
from tabpfgen.table.containers import read_xy
from tabpfgen.table.kinds import infer_kinds, not_a_column
from tabpfgen.table.numbers import to_floats, what_is_held
from tabpfgen.table.target import read_target

# A value that fewer real people hold than this could single a person out.
MIN_COUNT = 5
_ROLES = ("real", "synthetic", "holdout", "reference")
_TARGET_TYPES = ("auto", "classes", "continuous")


@dataclass(frozen=True)
class Column:
    """A column that is compared. A category's code is its place in `levels`."""

    name: Hashable
    levels: list[str] | None = None
    is_date: bool = False


@dataclass(frozen=True)
class Tables:
    """Tables as floats, with NaN for a missing cell. An absent table has no rows.

    Id columns are not among `columns`. `real_people` and `holdout_people` say whose each row is,
    in one numbering, and `synthetic_people` in another.
    """

    real: Floats
    synthetic: Floats
    holdout: Floats
    reference: Floats
    columns: list[Column]
    target: int | None
    space: Space
    real_people: Ints
    holdout_people: Ints
    synthetic_people: Ints

    @cached_property
    def n_people(self) -> tuple[int, int]:
        """The numbers of training and of held-out people."""
        return len(np.unique(self.real_people)), len(np.unique(self.holdout_people))

    @property
    def rows_each(self) -> float:
        """The mean number of rows of a training person."""
        return len(self.real) / self.n_people[0]

    @property
    def has_classes(self) -> bool:
        """Whether there is a target, and it is read as classes."""
        return self.target is not None and self.columns[self.target].levels is not None

    def mirrored(self) -> "Tables":
        """Return the tables as seen from a reference that was made from the held-out rows."""
        return replace(
            self,
            real=self.holdout,
            holdout=self.real,
            synthetic=self.reference,
            reference=self.synthetic,
            real_people=self.holdout_people,
            holdout_people=self.real_people,
            synthetic_people=np.arange(len(self.reference)),
        )

    def by_rows(self) -> "Tables":
        """Return the tables with each real row as a person of its own."""
        real, holdout = _number_people(None, len(self.real), len(self.holdout))
        return replace(self, real_people=real, holdout_people=holdout)

    def number_sides(self, places: Ints | None = None) -> tuple[Bools, Ints]:
        """Return whether each person is a training one, and each row's place in that list.

        The rows are the training rows and then the held-out rows, or these `places` among them.
        A person with rows on both sides counts once on each.
        """
        sides = np.r_[2 * self.real_people, 2 * self.holdout_people + 1]
        found, codes = np.unique(sides if places is None else sides[places], return_inverse=True)
        return found % 2 == 0, codes


def align(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None = None,
    target: Hashable | None = None,
    *,
    reference: pd.DataFrame | None = None,
    column_types: Mapping[Any, str] | None = None,
    target_type: str = "auto",
    people: tuple[ArrayLike, ArrayLike] | None = None,
) -> Tables:
    """Read the tables for the measures, with the column types that `real` has.

    `reference` is a second synthetic table, made from other real rows, for the reference attack.
    `people` labels the real rows and the held-out rows with whose they are, so that the attacks
    count people. By default each row is another person's.
    """
    given = {"real": real, "synthetic": synthetic, "holdout": holdout, "reference": reference}
    frames = read_frames(given)
    kinds = read_kinds(frames["real"], target, column_types, target_type)
    return code_tables(frames, kinds, target, people)


def read_frames(given: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Check the tables that were given, by their roles, and return them as pandas frames."""
    return {
        role: _read(table, role)
        for role, table in given.items()
        if table is not None or role in ("real", "synthetic")
    }


def code_tables(
    frames: dict[str, pd.DataFrame],
    kinds: dict[Hashable, str],
    target: Hashable,
    people: tuple[ArrayLike, ArrayLike] | None,
) -> Tables:
    """Code the columns that are not ids."""
    names = [name for name, kind in kinds.items() if kind != "id"]
    if not names:
        raise ValueError("Every column is read as an id. Set their types with column_types.")
    for role, frame in frames.items():
        if absent := [name for name in names if name not in frame.columns]:
            raise ValueError(
                f"The {role} table lacks {len(absent)} of the real table's columns: "
                f"{', '.join(map(repr, absent[:5]))}. Add them, or drop them from every table."
            )

    sizes = [len(frames.get(role, ())) for role in _ROLES]
    x, columns = np.empty((sum(sizes), len(names))), []
    for j, name in enumerate(names):
        code = _code_numbers if kinds[name] == "numeric" else _code_categories
        x[:, j], column = code(name, {role: frame[name] for role, frame in frames.items()})
        columns.append(column)
    coded = dict(zip(_ROLES, np.split(x, np.cumsum(sizes)[:-1]), strict=True))
    # Scales come from training and held-out rows alike, so that they favour neither.
    space = Space(np.vstack([coded["real"], coded["holdout"]]), [kinds[name] for name in names])
    real_people, holdout_people = _number_people(people, sizes[0], sizes[2])
    return Tables(
        **coded,
        columns=columns,
        target=None if target is None else names.index(target),
        space=space,
        real_people=real_people,
        holdout_people=holdout_people,
        synthetic_people=np.arange(sizes[1]),
    )


def take[T: (Floats, Ints)](rows: T, n: int, rng: np.random.Generator) -> T:
    """Return n random rows, or all of them if there are no more."""
    return rows if len(rows) <= n else rows[rng.choice(len(rows), n, replace=False)]


def spelling_key(value: Any) -> Any:
    """Return what is the same in 1, 1.0, "1" and True, or in a date and its text."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    with suppress(ValueError):
        if np.isfinite(number := float(text)):
            return int(text) if text.isdigit() else number
    if isinstance(value, date) or (text[:4].isdigit() and text[4:5] == "-"):
        with suppress(ValueError):
            return pd.to_datetime(text, format="ISO8601", utc=True)
    return text


def _read(table: Any, role: str) -> pd.DataFrame:
    if not hasattr(table, "columns"):
        raise ValueError(f"The {role} table must be a DataFrame; got {type(table).__name__}.")
    if 0 in table.shape:
        raise ValueError(f"The {role} table is empty: its shape is {table.shape}.")
    try:
        return read_xy(table, None)[0]
    except ValueError as error:
        raise ValueError(f"In the {role} table: {error}") from None


def _number_people(
    people: tuple[ArrayLike, ArrayLike] | None, n_real: int, n_holdout: int
) -> list[Ints]:
    alone = np.arange(n_real + n_holdout)
    if people is None:
        return np.split(alone, [n_real])
    labels = [np.asarray(own, dtype=object) for own in people]
    if [own.shape for own in labels] != [(n_real,), (n_holdout,)]:
        raise ValueError(
            f"people must label the {n_real:,} real rows and the {n_holdout:,} held-out rows; got "
            f"the shapes {[own.shape for own in labels]}."
        )
    codes = pd.factorize(np.concatenate(labels))[0]
    return np.split(np.where(codes < 0, codes.max() + 1 + alone, codes), [n_real])


def read_kinds(
    real: pd.DataFrame, target: Hashable, declared: Mapping[Any, str] | None, target_type: str
) -> dict[Hashable, str]:
    """Return each column's kind: "numeric", "categorical" or "id"."""
    if target_type not in _TARGET_TYPES:
        raise ValueError(f"target_type must be one of {_TARGET_TYPES}; got {target_type!r}.")
    if not is_hashable(target):
        raise ValueError(f"target must be the name of a column; got {type(target).__name__}.")
    if target is not None and target not in real.columns:
        raise ValueError(f"target names {target!r}, {not_a_column(target, real)}")
    kinds = dict(zip(real.columns, infer_kinds(real, declared), strict=True))
    for name, cells in real.items():
        # As a category, a 0 that was nudged to 0.001 would look far from the row it came from.
        is_number = is_numeric_dtype(cells) and not is_bool_dtype(cells)
        if is_number and kinds[name] == "categorical" and name not in (declared or {}):
            kinds[name] = "numeric"
    if target is not None:
        y = real[target].dropna()
        if y.nunique() < 2:
            raise ValueError(f"The target {target!r} has fewer than 2 different real values.")
        has_classes = read_target(y, len(y), target_type).type == "classes"
        kinds[target] = "categorical" if has_classes else "numeric"
    return kinds


def _code_numbers(name: Hashable, parts: dict[str, pd.Series]) -> tuple[Floats, Column]:
    real = what_is_held(parts["real"])
    for role, cells in parts.items():
        if (held := what_is_held(cells)) == "text" or (real and held and held != real):
            raise ValueError(
                f"Column {name!r} holds {real or 'numbers'} in the real table, but not in the "
                f"{role} table. Convert it, or declare it categorical with column_types."
            )
    x = np.concatenate([to_floats(cells) for cells in parts.values()])
    # A copy that passed through float32 must still equal its source.
    if any(str(cells.dtype).lower() == "float32" for cells in parts.values()):
        x = x.astype(np.float32)
    return x, Column(name, is_date=real == "dates")


def _code_categories(name: Hashable, parts: dict[str, pd.Series]) -> tuple[Floats, Column]:
    found = [pd.factorize(cells) for cells in parts.values()]
    real = {str(value) for value in found[0][1]}
    spellings = {spelling_key(value): str(value) for value in found[0][1]}
    spelt = [
        [str(v) if str(v) in real else spellings.setdefault(spelling_key(v), str(v)) for v in own]
        for _, own in found
    ]
    # Sorted as one, so that a code does not tell which table a category came from.
    levels = pd.Index(sorted(set().union(*spelt)), dtype=object)
    places: list[Ints] = [levels.get_indexer(own) for own in spelt]
    x = [np.r_[own, np.nan][codes] for own, (codes, _) in zip(places, found, strict=True)]
    return np.concatenate(x), Column(name, levels.tolist())
