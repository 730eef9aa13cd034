"""Sets of rows and columns that share a joint model, and the evidence that it gives a column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.impute.columns import Evidence
from tabpfgen.impute.joint import Guesses, Joint, moments

# A joint model's time grows with the cube of its columns.
_COLUMNS, _PARENTS = 100, 24
# A column known in fewer rows than this share gets a model of just those rows.
_SPARSE = 0.4
# Columns belong to different kinds of rows if none has both, where chance would give this many.
_APART_ROWS = 3
# Trees learn what a gap in a column means from this many of them, and else get the joint guess.
_GAPS = 20
# Columns go missing together when one's gap makes the other's this much likelier. Then this share
# of the rows is trained on with such gaps, and the rest teach what is to be done without them.
_TOGETHER, _MASKED = 0.35, 0.7


def find_links(x: Floats) -> Floats:
    """Return how strong the evidence is for a relation between each two columns."""
    ranks, known = rankdata(x, axis=0, nan_policy="omit"), ~np.isnan(x) * 1.0
    mean, spread = moments(ranks)
    z = np.nan_to_num((ranks - mean) / spread)
    squares = np.square(z).T @ known
    links = np.square(z.T @ z) / (squares * squares.T + 1e-9) * (pairs := known.T @ known)
    links[pairs < 3] = -1
    np.fill_diagonal(links, -1)
    return links


def strongest(links: Floats, limit: int = _PARENTS) -> Ints:
    """Return the columns with the strongest links, of those that have any rows to show one."""
    return np.argsort(-links, kind="stable")[: min(limit, (links >= 0).sum())]


class Plan(NamedTuple):
    """The columns that a block is for, and the rows and the columns that it learns from."""

    served: Ints
    rows: Ints
    columns: Ints


def plan_blocks(known: Bools, links: Floats) -> Iterator[Plan]:
    """Give every column a block, with the rows that have it and the columns most tied to it."""
    order, counts = np.arange(len(links)), known.sum(0)
    if len(links) > _COLUMNS:
        gaps = 1 - (links.clip(0) / links.max(initial=1e-9)) ** 0.5
        order = leaves_list(linkage(gaps[np.triu_indices(len(links), 1)], "average"))
    # Nothing shows how two columns relate if no row has both, so one must not guess the other.
    apart = (known.T * 1.0 @ known == 0) & (np.outer(counts, counts) >= _APART_ROWS * len(known))
    groups: dict[bytes, list[int]] = {}
    for j in order.tolist():
        is_sparse = counts[j] < _SPARSE * len(known) and not apart[j].any()
        groups.setdefault((known[:, j] if is_sparse else apart[j]).tobytes(), []).append(j)
    for group in groups.values():
        for served in np.array_split(group, -(-len(group) // _COLUMNS)):
            rows = np.flatnonzero(known[:, served].any(1))
            usable = known[rows].sum(0) >= min(_GAPS, len(rows) / 2)
            usable[served] = False
            limit = np.clip(len(rows) // 2, 3, max(_COLUMNS // 2 - len(served), _PARENTS))
            others = strongest(np.where(usable, links[served].max(0), -1), limit)
            yield Plan(served, rows, np.r_[served, others])


class Block:
    """A joint model of a part of the matrix `x`."""

    def __init__(self, x: Floats, plan: Plan, links: Floats, rng: np.random.Generator) -> None:
        _, rows, columns = plan
        self.rows, self.columns, self.links = rows, columns, links[np.ix_(columns, columns)]
        self.x, self.gaps = x[np.ix_(rows, columns)], np.isnan(x[:, columns])
        self.joint, self.seed = Joint(self.x, rng), int(rng.integers(2**31))
        self._masked: dict[bytes, tuple[Floats, Guesses]] = {}

    def reader(self, column: int) -> tuple["Reader", Evidence, Ints]:
        """Return how to read evidence on a column, and that evidence in the rows that have it."""
        place = int(np.flatnonzero(self.columns == column)[0])
        known = ~np.isnan(self.x[:, place])
        x, guesses = self._as_when_missing(place)
        parents = strongest(self.links[place])
        reader = Reader(self.joint, place, parents, np.isnan(x[known]).sum(0) < _GAPS)
        return reader, reader(x, guesses, known), self.rows[known]

    def _as_when_missing(self, place: int) -> tuple[Floats, Guesses]:
        """Return the rows without the cells that tend to be missing when this column's are.

        Otherwise its model would lean on them, and never have them when it is needed.
        """
        lacking, usual = self.gaps[self.gaps[:, place]], self.gaps[~self.gaps[:, place]].mean(0)
        together = lacking.sum(0) / (len(lacking) + 3) - usual > _TOGETHER * (1 - usual)
        if together.sum() < 2:
            return self.x, self.joint.own
        if (key := together.tobytes()) not in self._masked:
            rng = np.random.default_rng(self.seed)
            hidden = rng.choice(lacking, len(self.x)) & together
            x = np.where(hidden & (rng.random((len(self.x), 1)) < _MASKED), np.nan, self.x)
            self._masked = {key: (x, self.joint.predict_own(x))}
        return self._masked[key]


class Reader:
    """Picks the evidence on one column out of a block's rows."""

    def __init__(self, joint: Joint, place: int, parents: Ints, is_guessed: Bools) -> None:
        self.joint, self.place, self.parents, self.is_guessed = joint, place, parents, is_guessed

    def __call__(self, x: Floats, guesses: Guesses, rows: Bools) -> Evidence:
        """Return the evidence in some of the rows."""
        x, means = x[rows], guesses.means[rows]
        others = self.joint.warped(np.where(np.isnan(x) & self.is_guessed, means, x))
        return Evidence(
            others[:, self.parents], means[:, self.place], guesses.spreads[rows, self.place]
        )
