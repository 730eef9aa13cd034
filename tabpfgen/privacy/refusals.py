"""The tables and targets that leave nobody room to hide."""

import numpy as np

from tabpfgen.privacy.people import People
from tabpfgen.table.owners import Owners
from tabpfgen.table.target import Target

NOT_PRIVATE = "If the rows need not be private, use method='density'."

_PEOPLE_PER_COUNT, _MIN_PEOPLE = 4, 12
_SHOWN_CLASSES = 10


def least_people(min_count: int) -> int:
    """Return the fewest people that a table must have."""
    return max(_PEOPLE_PER_COUNT * min_count, _MIN_PEOPLE)


def refuse_exposed(target: Target, people: People, owners: Owners, min_count: int) -> None:
    """Refuse a table, or a class, of too few people."""
    least = least_people(min_count)
    if len(owners) < least and owners.repeat:
        raise ValueError(
            f"A table of {people} cannot be protected: it takes {least} people. If those are not "
            f"the people, say who is with person, or that each row is one. {NOT_PRIVATE}"
        )
    if len(owners) < least:
        raise ValueError(
            f"A table of {len(owners)} rows cannot be protected: it takes {least}. {NOT_PRIVATE}"
        )
    counts = owners.holders(target.codes)
    if target.classes is not None and counts.min() < min_count:
        small = target.classes[np.less(counts, min_count)].tolist()
        names = ", ".join(map(repr, small[:_SHOWN_CLASSES])) + ", ..." * (
            len(small) > _SHOWN_CLASSES
        )
        raise ValueError(
            f"Fewer than {min_count} {'people' if owners.repeat else 'rows'} are of class {names}, "
            "and new rows would give them away. Merge or drop such classes, or set the target's "
            f"type to continuous. {NOT_PRIVATE}"
        )
