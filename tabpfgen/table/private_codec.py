"""The codec of a private table, which gives out no value that only a few people hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.table.codec import Codec, rank_cells
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.owners import Owners
from tabpfgen.table.placeholders import Placeholders
from tabpfgen.table.relations import find_leaders
from tabpfgen.table.smooth import SmoothScale
from tabpfgen.table.suppression import forget_categories, hide_rare, is_common

# The share of rows that a column's common values must cover for it to follow a number.
_COVERED = 0.8


class PrivateCodec(Codec):
    """Numbers come from smooth scales, rare codes turn common, and ids are `placeholders`.

    `personal` lists the columns in which nobody has two values, if some people have several rows.
    The `clock` follows no other column.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        kinds: list[str],
        owners: Owners,
        min_count: int,
        placeholders: Mapping[int, Placeholders],
        clock: int | None,
    ) -> None:
        self.clock = clock
        self.owners, self.min_count, self.placeholders = owners, min_count, placeholders
        self.personal = [
            j
            for j, kind in enumerate(kinds)
            if owners.repeat and owners.is_personal(rank_cells(table.iloc[:, j], kind))
        ]
        # Columns that order the rows as their leader does, such as Celsius and Fahrenheit.
        self.twins: dict[int, SmoothScale] = {}
        super().__init__(table, kinds)
        numeric = np.array(self.kinds) == "numeric"
        for codes in self.codes.T:
            codes[:] = hide_rare(codes, self.ranks, numeric, owners, min_count)
        # A column with hardly any values shows none, whatever the rest of the row says.
        for j, gate in self.gates.items():
            if len(owners.take(self.ranks[:, j] >= 0)) < min_count:
                self.codes[:, gate] = 1

    def _scale(self, column: int) -> SmoothScale:
        cells, ranks = self.table.iloc[:, column], self.ranks[:, column]
        return SmoothScale(cells, ranks, self.owners, self.min_count)

    def _is_common(self, column: int) -> Bools:
        return is_common(self.ranks[:, column], self.owners, self.min_count)

    def _find_leaders(self, ranks: Ints, preference: list[int]) -> dict[int, int]:
        leaders = find_leaders(
            ranks, sorted(preference, key=lambda j: j != self.clock), self.owners
        )
        return {j: leader for j, leader in leaders.items() if j != self.clock}

    def _tie_columns(self, ranks: Ints, free: list[int]) -> dict[int, int]:
        """Let a column follow a number only where that gives no rare value away."""
        leaders = super()._tie_columns(ranks, free)
        for j, leader in list(leaders.items()):
            if self.kinds[leader] != "numeric":
                continue
            if self.kinds[j] == "numeric" and (ranks[:, j] == ranks[:, leader]).all():
                self.twins[j] = self._scale(j)
            elif self._is_common(j)[ranks[:, leader] >= 0].mean() < _COVERED:
                del leaders[j]
        return leaders

    def settle(
        self, quantiles: Floats, codes: Ints, people: Owners, rng: np.random.Generator
    ) -> None:
        """Give each new person one value in the personal columns whose variables vary.

        Those are the columns that are filled in only some of a person's rows, or that are tied to
        one that changes.
        """
        variables, real = self.variables(), [*self.encode().middles().T, *self.codes.T]
        used = [j for j in self.personal if variables[j] >= 0]
        for j in (j for j in used if not self.owners.is_constant(real[variables[j]])):
            values = pd.factorize(super().decode(quantiles, codes, rng).iloc[:, j])[0]
            filled = people.take(rows := np.flatnonzero(values >= 0))
            firsts = rows[filled.firsts][filled.of_rows]
            drawn = [*quantiles.T, *codes.T][variables[j]]
            # Equal cells keep their own codes, which may stand for other columns too.
            differs = (values[rows] != values[firsts]) | (variables[j] < len(self.scales))
            drawn[rows[differs]] = drawn[firsts[differs]]

    def decode(
        self, quantiles: Floats, codes: Ints, rng: np.random.Generator, people: Owners | None = None
    ) -> pd.DataFrame:
        """Return the rows that have these quantiles and codes, and belong to these people."""
        table, variables = super().decode(quantiles, codes, rng), self.variables()
        for j, (_, real) in enumerate(self.table.items()):
            leader, new = self.leaders.get(j, j), table.iloc[:, j]
            if j in self.placeholders:
                owners = people if j in self.personal else None
                new = self.placeholders[j].make(new.isna().to_numpy(), rng, owners)
            elif leader in self.scales:
                if leader in self.leaders.values():
                    own = self._follow(j, leader, quantiles[:, variables[j]])
                    gone = codes[:, self.gates[leader]] == 1 if leader in self.gates else False
                    new = own.mask(pd.Series(gone, index=own.index), new)
                new = forget_categories(new, real, new)
            else:
                i = variables[j] - len(self.scales)
                shown = real if i < 0 else real.take(self.examples[i][np.unique(self.codes[:, i])])
                new = forget_categories(new, real, shown)
            table.isetitem(j, new)
        return table

    def _follow(self, column: int, leader: int, quantiles: Floats) -> pd.Series:
        """Return the cells of a number that leads other columns, or of one of those."""
        scale = self.scales[leader]
        led = scale.values(quantiles)
        if column == leader:
            return led
        places = scale.places_of(np.nan_to_num(to_floats(led)))
        if twin := self.twins.get(column):
            return twin.at(
                twin.places_of(np.interp(places, np.arange(len(twin.floats)), twin.floats))
            )
        usable = np.flatnonzero(self._is_common(column)[scale.order])
        return self.table.iloc[scale.order[nearest(usable, places)], column].reset_index(drop=True)
