"""The codec of a private table, which gives out no value that only a few rows hold."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints, nearest
from tabpfgen.table.codec import Codec
from tabpfgen.table.hiding import Placeholders, forget_categories, hide_rare, is_common
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.smooth import SmoothScale

# The share of rows that a column's common values must cover for it to follow a number.
_COVERED = 0.8


class PrivateCodec(Codec):
    """Numbers come from smooth scales, rare codes turn common, and ids are `placeholders`."""

    def __init__(
        self,
        table: pd.DataFrame,
        kinds: list[str],
        together: Sequence[list[int]],
        min_count: int,
        placeholders: Mapping[int, Placeholders],
    ) -> None:
        self.min_count, self.placeholders = min_count, placeholders
        # Columns that order the rows as their leader does, such as Celsius and Fahrenheit.
        self.twins: dict[int, SmoothScale] = {}
        super().__init__(table, kinds, together)
        numeric = np.array(self.kinds) == "numeric"
        for codes in self.codes.T:
            codes[:] = hide_rare(codes, self.ranks, numeric, min_count)
        # A column with hardly any values shows none, whatever the rest of the row says.
        for j, gate in self.gates.items():
            if (self.ranks[:, j] >= 0).sum() < min_count:
                self.codes[:, gate] = 1

    def _scale(self, column: int) -> SmoothScale:
        return SmoothScale(self.table.iloc[:, column], self.ranks[:, column], self.min_count)

    def _tie_columns(
        self, ranks: Ints, free: list[int], together: Sequence[list[int]]
    ) -> dict[int, int]:
        """Let a column follow a number only where that gives no rare value away."""
        leaders = super()._tie_columns(ranks, free, together)
        for j, leader in list(leaders.items()):
            if self.kinds[leader] != "numeric":
                continue
            if self.kinds[j] == "numeric" and (ranks[:, j] == ranks[:, leader]).all():
                self.twins[j] = self._scale(j)
            elif is_common(ranks[:, j], self.min_count)[ranks[:, leader] >= 0].mean() < _COVERED:
                del leaders[j]
        return leaders

    def decode(self, quantiles: Floats, codes: Ints, rng: np.random.Generator) -> pd.DataFrame:
        """Return the rows that have these quantiles and codes."""
        table, variables = super().decode(quantiles, codes, rng), self.variables()
        for j, (_, real) in enumerate(self.table.items()):
            leader, new = self.leaders.get(j, j), table.iloc[:, j]
            if j in self.placeholders:
                new = self.placeholders[j].make(new.isna().to_numpy())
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
        usable = np.flatnonzero(is_common(self.ranks[:, column], self.min_count)[scale.order])
        return self.table.iloc[scale.order[nearest(usable, places)], column].reset_index(drop=True)
