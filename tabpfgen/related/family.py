"""Related tables as a family: each row belongs to one parent's row, and so to one person."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.related.keys import Frames, Link, read_links, singular
from tabpfgen.table.headers import Role, read_header


@dataclass
class Member:
    """A table that is replaced, and its foreign keys by their jobs.

    Its rows belong to those of the `main` link. `copied` links repeat what the main parent's row
    points at, `matched` ones point at other replaced tables, and `looked_up` ones at public tables.
    `ancestors` has, for its own table and each above it, the real row that each row belongs to.
    """

    ancestors: dict[str, Ints]
    main: Link | None = None
    copied: list[Link] = field(default_factory=list)
    matched: list[Link] = field(default_factory=list)
    looked_up: list[Link] = field(default_factory=list)

    @property
    def root(self) -> str:
        """The table whose people the rows are about."""
        return next(iter(self.ancestors))

    @property
    def counted(self) -> list[Link]:
        """The links whose parents say how many rows point at them."""
        return [] if self.main is None else [self.main, *self.matched]


def count_name(link: Link) -> str:
    """Return the name of the column that says how many rows point at each of a parent's."""
    return f"(count of {link.child}.{link.column} rows)"


class Family:
    """The `links` between some real `tables`, and as `members` the replaced ones, parents first."""

    def __init__(
        self, tables: Frames, keys: str | Mapping[str, str], public: Collection[str]
    ) -> None:
        for name in public:
            if name not in tables:
                raise ValueError(f"public names {name!r}, but the tables are {list(tables)}.")
        if set(public) == set(tables):
            raise ValueError("Every table is named as public, so none is left to replace.")
        self.tables, self.public = tables, public
        self.links = read_links(tables, keys, public)
        self.rows = {link: link.rows(tables) for link in self.links}
        self.members: dict[str, Member] = {}
        children = dict.fromkeys(link.child for link in self.links)
        for name in [*(name for name in tables if name not in {*children, *public}), *children]:
            self.members[name] = self._place(name)

    def like(self, tables: Frames) -> "Family":
        """Return other tables with these links."""
        keys = {f"{own.child}.{own.column}": f"{own.parent}.{own.key}" for own in self.links}
        return Family(tables, keys, self.public)

    def counts(self, name: str) -> dict[str, Ints]:
        """Count the rows that point at each of a table's rows, under a name for each link."""
        links = (link for own in self.members.values() for link in own.counted)
        return {
            count_name(link): np.bincount(self.rows[link] + 1, None, len(self.tables[name]) + 1)[1:]
            for link in links
            if link.parent == name
        }

    def joined(self, name: str) -> pd.DataFrame:
        """Return a table with its counts, and its parents' columns as `table.column`."""
        member = self.members[name]
        parts = [self.tables[name].assign(**self.counts(name))]
        above: dict[Hashable, tuple[str, Ints]]
        above = {own: (own, rows) for own, rows in member.ancestors.items() if own != name}
        above |= {link.column: (link.parent, self.rows[link]) for link in member.matched}
        for prefix, (parent, rows) in above.items():
            parts.append(self.tables[parent].reindex(rows).add_prefix(f"{prefix}."))
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    def _place(self, name: str) -> Member:
        own = [link for link in self.links if link.child == name]
        member = Member({name: np.arange(len(self.tables[name]))})
        member.looked_up = [link for link in own if link.parent in self.public]
        if not (private := [link for link in own if link.parent not in self.public]):
            return member
        member.main = main = max(private, key=self._claim)
        if (is_empty := self.rows[main] < 0).any():
            raise ValueError(
                f"{name}.{main.column} is empty in {is_empty.sum():,} rows, first in row "
                f"{is_empty.argmax() + 1:,}, so nothing says whose they are. Drop those rows, or "
                f"give them a row in {main.parent}."
            )
        above = self.members[main.parent].ancestors
        member.ancestors = {
            k: rows[self.rows[main]] for k, rows in above.items()
        } | member.ancestors
        for link in (link for link in private if link != main):
            rows, other = self.rows[link], self.members[link.parent]
            if np.array_equal(rows, member.ancestors.get(link.parent, ())):
                member.copied.append(link)
                continue
            is_same = other.ancestors[other.root][rows] == member.ancestors[member.root]
            if other.root == member.root and is_same[rows >= 0].mean() > 0.5:
                raise ValueError(
                    f"{main} and {link} lead to the same row of {member.root} by two ways, which "
                    "new rows could not keep to. Drop one of the columns."
                )
            member.matched.append(link)
        return member

    def _claim(self, link: Link) -> tuple[bool, bool, int, int]:
        """Rank a parent as the owner of a table's rows: people first, and then the nearest."""
        parent = self.members[link.parent]
        is_person = read_header(singular(parent.root)).role in (Role.PERSON, Role.ACCOUNT)
        is_filled = bool((self.rows[link] >= 0).all())
        return is_person, is_filled, len(parent.ancestors), len(self.tables[link.parent])
