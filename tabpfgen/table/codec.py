"""A table as ranks and codes, and new ranks and codes as a table of the same make."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.kinds import sort_keys
from tabpfgen.table.relations import find_leaders, find_one_hot_groups
from tabpfgen.table.scale import Scale


@dataclass(frozen=True)
class Encoded:
    """A table without dtypes.

    Numeric variables are the quantile intervals `low` to `high`: wide for tied values, and 0 to 1
    for a missing one. Discrete variables are `codes`, numbered from 0. `gates` has, for each
    numeric variable, the discrete one whose code 1 marks it missing, or -1.
    """

    low: Floats
    high: Floats
    codes: Ints
    gates: Ints

    def middles(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return the quantile at the middle of each numeric cell's interval."""
        return (self.low[rows] + self.high[rows]) / 2

    def missing(self, codes: Ints) -> Bools:
        """Return which numeric variables are missing in rows with these codes."""
        missing = np.zeros((len(codes), len(self.gates)), dtype=bool)
        missing[:, self.gates >= 0] = codes[:, self.gates[self.gates >= 0]]
        return missing


class Codec:
    """Splits a table into free variables, and the columns that follow from them.

    Apart from numbers interpolated by a `Scale`, every new cell is taken from a real row. That is
    what keeps dtypes, categories and the rules between columns.
    """

    def __init__(self, table: pd.DataFrame, kinds: list[str]) -> None:
        self.table, self.kinds = table, list(kinds)
        columns = [cells for _, cells in table.items()]
        ranks = np.column_stack(
            [rank_cells(*pair) for pair in zip(columns, self.kinds, strict=True)]
        )
        self.ranks = ranks
        missing = ranks < 0
        self.ids = [
            j for j, kind in enumerate(self.kinds) if kind == "id" and ranks[:, j].max() > 0
        ]
        free = [j for j in np.flatnonzero(np.ptp(ranks, axis=0)).tolist() if j not in self.ids]
        self.leaders = self._tie_columns(ranks, free)
        free = [j for j in free if j not in self.leaders]
        numeric = [j for j in free if self.kinds[j] == "numeric" and ranks[:, j].max() > 0]
        self.scales = {j: self._scale(j) for j in numeric}
        self.categories = [j for j in free if j not in self.scales]

        codes = [np.unique(ranks[:, j], return_inverse=True)[1] for j in self.categories]
        # Columns that are missing together share one indicator, and so stay missing together.
        patterns: dict[bytes, int] = {}
        self.gates: dict[int, int] = {}
        for j in numeric + self.ids:
            if missing[:, j].any():
                self.gates[j] = patterns.setdefault(missing[:, j].tobytes(), len(codes))
                if self.gates[j] == len(codes):
                    codes.append(missing[:, j].astype(int))
        self.codes = np.array(codes, dtype=np.int64).reshape(-1, len(table)).T
        # A real row for each code of each discrete variable.
        self.examples = [np.unique(column, return_index=True)[1] for column in self.codes.T]

    def _scale(self, column: int) -> Scale:
        return Scale(self.table.iloc[:, column], self.ranks[:, column])

    def _tie_columns(self, ranks: Ints, free: list[int]) -> dict[int, int]:
        """Find the columns that follow another. A group's ranks merge into its first column's."""
        leaders: dict[int, int] = {}
        two_valued = [j for j in free if ranks[:, j].min() == 0 and ranks[:, j].max() == 1]
        flags = [j for j in two_valued if sort_keys(self.table.iloc[:50, j]) is not None]
        for group in find_one_hot_groups(ranks, flags):
            ranks[:, group[0]] = ranks[:, group] @ np.arange(1, len(group) + 1)
            leaders.update(dict.fromkeys(group[1:], group[0]))
            for j in group:
                self.kinds[j] = "categorical"
        rest = sorted(set(free) - set(leaders), key=lambda j: (self.kinds[j] != "numeric", j))
        leaders.update(self._find_leaders(ranks, rest))
        return {j: leaders.get(leader, leader) for j, leader in leaders.items()}

    def _find_leaders(self, ranks: Ints, preference: list[int]) -> dict[int, int]:
        return find_leaders(ranks, preference)

    def variables(self) -> Ints:
        """Return the variable that decides each column, or -1. Numeric variables come first."""
        numbers = {j: i for i, j in enumerate([*self.scales, *self.categories])}
        return np.array([numbers.get(self.leaders.get(j, j), -1) for j in range(len(self.kinds))])

    def deciding(self, columns: Iterable[int]) -> set[int]:
        """Return the variables that decide these columns, and whether their cells are missing."""
        own = list(columns)
        gates = {
            len(self.scales) + self.gates[j] for j in own if j in self.gates and j in self.scales
        }
        return {*self.variables()[own].tolist(), *gates} - {-1}

    def encode(self) -> Encoded:
        """Return the table's own rows."""
        intervals = np.array([scale.intervals() for scale in self.scales.values()])
        low, high = intervals.reshape(-1, 2, len(self.table)).transpose(1, 2, 0)
        gates = np.array([self.gates.get(j, -1) for j in self.scales], dtype=np.int64)
        return Encoded(low, high, self.codes, gates)

    def decode(self, quantiles: Floats, codes: Ints, rng: np.random.Generator) -> pd.DataFrame:
        """Return the rows that have these quantiles and codes."""
        rows: dict[int, Ints] = {
            j: self.examples[i][codes[:, i]] for i, j in enumerate(self.categories)
        }
        for j in self.ids:
            # Drawn without regard to the class: a fresh placeholder would mark the synthetic
            # rows, and with them the class that they were added to.
            rows[j] = rng.choice(np.flatnonzero(self.table.iloc[:, j].notna()), len(codes))
        for i, (j, scale) in enumerate(self.scales.items()):
            rows[j] = scale.nearest_rows(quantiles[:, i])
        for j, gate in self.gates.items():
            rows[j] = np.where(codes[:, gate], self.examples[gate][1], rows[j])

        columns, leading = [], set(self.leaders.values())
        constant, variables = np.zeros(len(codes), dtype=int), self.variables()
        for j, (_, cells) in enumerate(self.table.items()):
            new = cells.take(rows.get(self.leaders.get(j, j), constant)).reset_index(drop=True)
            if j in self.scales and j not in leading:
                between = self.scales[j].values(quantiles[:, variables[j]])
                new = between.where(new.notna(), new) if j in self.gates else between
            columns.append(new)
        return pd.concat(columns, axis=1, ignore_index=True).set_axis(self.table.columns, axis=1)


def rank_cells(cells: pd.Series, kind: str) -> Ints:
    """Number a column's distinct values, in order where they have one. Missing cells get -1."""
    present = cells.notna().to_numpy()
    values = cells[present]
    keys = sort_keys(values) if kind == "numeric" or values.nunique() == 2 else None
    ranks = np.full(len(cells), -1, dtype=np.int64)
    ranks[present] = pd.factorize(values if keys is None else keys, sort=keys is not None)[0]
    return ranks
