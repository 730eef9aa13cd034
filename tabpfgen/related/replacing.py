"""`replace_tables`: parents first, and then each child table given its new parents' columns."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from tabpfgen._arrays import Floats, Ints, seeded
from tabpfgen.core.redraw import HISTORY_ROWS
from tabpfgen.generator import TabPFGen, clone_generator
from tabpfgen.privacy.refusals import NOT_PRIVATE
from tabpfgen.related.family import Family, Member, count_name
from tabpfgen.related.keys import Link
from tabpfgen.table.containers import empty_like, read_xy, restore_xy
from tabpfgen.table.kinds import infer_kinds, not_a_column
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.order import find_clock, in_order, read_times
from tabpfgen.table.owners import Owners

# Columns that a child table gets while it is modelled: whose row it is, and its number among the
# person's rows and among its parent's.
_PERSON, _TURN, _PLACE = "(person)", "(turn)", "(place)"
# Keeps a score of few parents and many columns from fitting noise.
_RIDGE = 0.1

type Generators = TabPFGen | Mapping[str, TabPFGen] | None


def replace_tables(
    tables: Mapping[str, Any],
    *,
    keys: str | Mapping[str, str] = "auto",
    public: Collection[str] = (),
    generator: Generators = None,
    random_state: int | np.random.RandomState | None = None,
) -> dict[str, Any]:
    """Replace related tables with those of new people, in which every foreign key has its row.

    A table without a parent keeps its length. How many rows point at each new row is drawn with
    it. Privacy is counted in the people of the topmost table, and is measured protection, not
    differential privacy.

    Parameters
    ----------
    tables : dict of DataFrames
        The real tables by name. A named index counts as a column.
    keys : "auto" or dict, default="auto"
        All foreign keys, as in `{"visits.patient_id": "patients.id"}`. "auto" finds them by their
        names and values.
    public : list of str
        Look-up tables, such as products or codes, that are returned as they are.
    generator : TabPFGen, or a dict of them by table, optional
        How to generate. It is cloned. Options that name columns need the dict.
    random_state : int or RandomState, optional
        If given, it replaces the generators'.

    Returns
    -------
    dict of DataFrames
        The new tables, under the same names and in the same containers.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"id": range(60), "age": rng.integers(20, 80, 60)})
    >>> calls = pd.DataFrame({"id": rng.integers(60, size=150), "cost": rng.gamma(2, 3, 150)})
    >>> new = replace_tables({"people": people, "calls": calls}, random_state=0)
    >>> bool(new["calls"]["id"].isin(new["people"]["id"]).all())
    True
    """
    if not isinstance(tables, Mapping) or not tables:
        raise ValueError("tables must be a dict of DataFrames by name, with at least one.")
    frames, levels = {}, dict[str, list[Hashable]]()
    for name, table in tables.items():
        if not hasattr(table, "columns"):
            raise ValueError(f"Table {name!r} must be a DataFrame; got {type(table).__name__}.")
        names = table.index.names if isinstance(table, pd.DataFrame) else []
        levels[name] = [own for own in names if own is not None and own not in table.columns]
        try:
            frames[name] = read_xy(
                table.reset_index(levels[name]) if levels[name] else table, None
            )[0]
        except ValueError as error:
            raise ValueError(f"In table {name!r}: {error}") from None
    family = Family(frames, keys, [public] if isinstance(public, str) else public)
    new = dict(tables)
    for name, table in Replacement(family, generator, random_state).tables().items():
        new[name] = (
            table.set_index(levels[name])
            if levels[name]
            else restore_xy(table, None, (empty_like(tables[name]), None))[0]
        )
    return new


@dataclass
class _Side:
    """A table's real or new rows, as they are modelled: with counts and inherited columns.

    `ranks` sorts a person's rows, and `ancestors` is as in `Member`.
    """

    cells: pd.DataFrame
    people: Ints
    ranks: Ints
    ancestors: dict[str, Ints]


class Replacement:
    """Fits `generators` to a family's tables, and draws them.

    `sizes` gives the new rows of tables that have no parent, if they are not as many as the real.
    """

    def __init__(
        self,
        family: Family,
        generator: Generators,
        random_state: int | np.random.RandomState | None,
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        self.family, self.sizes = family, sizes or {}
        given = (
            generator
            if isinstance(generator, Mapping)
            else dict.fromkeys(family.members, generator)
        )
        for name in given.keys() - family.members.keys():
            raise ValueError(f"generator names {name!r}, but {list(family.members)} are replaced.")
        self.generators = {name: clone_generator(given.get(name), None) for name in family.members}
        seeds = [random_state, *(own.random_state for own in self.generators.values())]
        self.rng = seeded(next((seed for seed in seeds if seed is not None), None))
        for name, own in self.generators.items():
            own.set_params(random_state=int(self.rng.integers(2**31)))
            if own.method not in ("auto", "private") or own.energy == "tilted":
                raise ValueError("Related tables are replaced by method='private' only.")
            named = [own.order_by] * (own.order_by not in ("auto", None))
            for column in (*named, *(own.column_types or ())):
                if column not in (table := family.tables[name]):
                    raise ValueError(
                        f"The generator of {name!r} names {column!r}, {not_a_column(column, table)}"
                    )
            if family.members[name].main and own.person != "auto":
                root = family.members[name].root
                raise ValueError(f"The people of {name!r} are those of {root!r}. Set person there.")
        self.real: dict[str, _Side] = {}
        self.new: dict[str, _Side] = {}
        # Of each table, the columns that its children inherit: their names there, and their types.
        self.heritage: dict[str, dict[Hashable, tuple[Hashable, str]]] = {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the new tables."""
        for name, member in self.family.members.items():
            try:
                self._replace(name, member)
            except ValueError as error:
                is_list = any(link.parent == name for link in self.family.links) and not member.main
                hint = " A look-up table can be named as public." * ("protected" in str(error))
                text = str(error).removesuffix(f" {NOT_PRIVATE}")
                raise ValueError(f"In table {name!r}: {text}{hint * is_list}") from None
        return {name: new.cells[self.family.tables[name].columns] for name, new in self.new.items()}

    def _replace(self, name: str, member: Member) -> None:
        family, generator = self.family, self.generators[name]
        pointing = [link.column for link in (*member.counted, *member.copied)]
        cells = family.tables[name].drop(columns=pointing)
        types = {link.column: "categorical" for link in member.looked_up}
        types |= dict(generator.column_types or {})
        types |= {link.key: "id" for link in family.links if link.parent == name}
        for own, counts in family.counts(name).items():
            cells[own], types[own] = counts, "numeric"
        scores = {link: self._score(link, cells) for link in member.matched}
        for link, (real, _) in scores.items():
            cells[_match(link)] = np.r_[real, np.nan][family.rows[link]]
            types[_match(link)] = "numeric"
        generator.set_params(column_types={n: kind for n, kind in types.items() if n in cells})
        if member.main is None:
            self._replace_root(name, cells)
        else:
            self._replace_child(name, member.main, cells)
        kinds = {
            n: kind for n, kind in generator.column_types_.items() if n in cells and kind != "id"
        }
        above = self.heritage[member.main.parent].values() if member.main else ()
        self.heritage[name] = {n: (n, kind) for n, kind in above} | {
            n: (f"({name}) {n}", kind) for n, kind in kinds.items()
        }
        self._point(name, member, {link: new for link, (_, new) in scores.items()})

    def _replace_root(self, name: str, cells: pd.DataFrame) -> None:
        generator, n_rows = self.generators[name], self.sizes.get(name, len(cells))
        new = generator.fit(cells, n_rows=n_rows).sample(n_rows)[0]
        assert generator.people_ is not None
        people, turns = generator.people_.of(cells), np.arange(len(cells))
        if generator.order_by_ is not None:
            turns = in_order(cells[generator.order_by_], people).argsort()
        self.real[name] = _Side(cells, people.of_rows, turns, {})
        every = np.arange(n_rows)
        self.new[name] = _Side(new, generator.people_.of(new).of_rows, every, {name: every})

    def _replace_child(self, name: str, link: Link, cells: pd.DataFrame) -> None:
        """Fit on the real rows beside their parents' columns, and complete the new parents'."""
        generator, parents = self.generators[name], self.family.rows[link]
        real, new = self.real[link.parent], self.new[link.parent]
        ids = [n for n, kind in (generator.column_types or {}).items() if kind == "id"]
        clock = find_clock(cells, siblings := Owners(parents), generator.order_by, ids)
        ranks = (
            np.arange(len(cells)) if clock is None else in_order(cells[clock], siblings).argsort()
        )
        ranks = np.lexsort((ranks, real.ranks[parents])).argsort()
        # Below a parent of which a person has several, the history runs on from one to the next.
        is_nested = Owners(real.people[np.unique(parents)]).repeat
        inherited = self._inherit(link.parent, real, parents, ranks, is_nested)
        types = dict(self.heritage[link.parent].values()) | {_PERSON: "id"}
        types |= dict.fromkeys([_TURN, _PLACE] * is_nested, "numeric")
        generator._inherited = list(inherited)
        generator.set_params(
            person=_PERSON,
            order_by=_TURN if is_nested else clock,
            column_types=types | dict(generator.column_types or {}),
        )
        counts = new.cells[count_name(link)].to_numpy(np.int64)
        joined = pd.concat([inherited, cells], axis=1)
        generator.fit(joined, n_rows=int(counts.sum()))
        self.real[name] = _Side(joined, real.people[parents], ranks, {})

        parents = np.repeat(np.arange(len(counts)), counts)
        every = np.arange(len(parents))
        frame = self._inherit(link.parent, new, parents, every, is_nested)
        people = Owners(new.people[parents])
        parts = people.deal(every * 0, int(np.clip(len(every) // HISTORY_ROWS, 1, None)), self.rng)
        made = pd.concat(generator.sample(where=frame.take(own))[0].set_axis(own) for own in parts)
        made = made.sort_index()
        if is_nested and clock is not None:
            made = made.take(np.lexsort((read_times(made[clock], Owners(parents)), parents)))
        ancestors = {k: rows[parents] for k, rows in new.ancestors.items()} | {name: every}
        self.new[name] = _Side(made.reset_index(drop=True), new.people[parents], every, ancestors)
        generator.order_by_ = clock

    def _inherit(
        self, parent: str, side: _Side, parents: Ints, ranks: Ints, is_nested: bool
    ) -> pd.DataFrame:
        """Return the columns that a child's rows have from their parents."""
        names = {name: own for name, (own, _) in self.heritage[parent].items()}
        frame = side.cells[list(names)].take(parents).rename(columns=names).reset_index(drop=True)
        frame[_PERSON], order = side.people[parents], ranks.argsort()
        for name, groups in ((_TURN, side.people[parents]), (_PLACE, parents)) * is_nested:
            frame[name] = Owners(groups[order]).turns[ranks]
        return frame

    def _score(self, link: Link, cells: pd.DataFrame) -> tuple[Floats, Floats]:
        """Score the real and new rows of a second parent by what the child's cells tell most of."""
        own = {name: kind for name, (_, kind) in self.heritage[link.parent].items()}
        real, new = (side[link.parent].cells[list(own)] for side in (self.real, self.new))
        numbers, rows = Numbers(real, list(own.values())), self.family.rows[link]
        x = numbers.standardized(real)[rows[rows >= 0]]
        y = Numbers(cells, infer_kinds(cells, None)).standardized(cells) if cells.size else None
        y = x if y is None or not y.size else y[rows >= 0]
        links = (x - x.mean(0)).T @ y / len(x)
        slopes = np.linalg.solve(np.atleast_2d(np.cov(x.T)) + _RIDGE * np.eye(len(links)), links)
        axis = slopes @ np.linalg.eigh(links.T @ slopes)[1][:, -1]
        # Parents that are alike still differ a little, so that a person can keep to one.
        found = (numbers.standardized(side) @ axis for side in (real, new))
        one, other = (rankdata(s + 1e-6 * self.rng.random(len(s))) / (len(s) + 1) for s in found)
        return one, other

    def _point(self, name: str, member: Member, scores: dict[Link, Floats]) -> None:
        """Fill in a new table's foreign keys."""
        new = self.new[name]
        for link in (*member.counted, *member.copied):
            parent = self.new[link.parent].cells
            if link in scores:
                wishes = new.cells[_match(link)].to_numpy(float)
                rows = _seat(wishes, scores[link], parent[count_name(link)].to_numpy(float))
            else:
                rows = new.ancestors[link.parent]
            keys = parent[link.key].take(rows).reset_index(drop=True)
            is_plain = keys.dtype.kind in "iu" and (rows < 0).any()
            new.cells[link.column] = (keys.convert_dtypes() if is_plain else keys).mask(rows < 0)
        for link in member.looked_up:
            if self.generators[name].column_types_[link.column] == "id":
                # No value is common enough to be shown, so any of the public ones will do.
                keys, old = self.family.tables[link.parent][link.key], new.cells[link.column]
                drawn = keys.take(self.rng.integers(len(keys), size=len(old))).set_axis(old.index)
                new.cells[link.column] = drawn.mask(old.isna())


def _seat(wishes: Floats, scores: Floats, counts: Floats) -> Ints:
    """Give rows the parents of like rank, each its share of them. A missing wish gets -1."""
    rows, known, order = np.full(len(wishes), -1), ~np.isnan(wishes), scores.argsort()
    edges = (counts[order] + (not counts.any())).cumsum()
    places = (rankdata(wishes[known], "ordinal") - 0.5) / max(known.sum(), 1)
    rows[known] = order[edges.searchsorted(places * edges[-1])]
    return rows


def _match(link: Link) -> str:
    return f"({link.column} score)"
