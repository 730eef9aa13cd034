"""The arithmetic of a `Formula`: parsed into a tree, computed on arrays, and solved for a column.

Python's parser reads the text, and nothing is ever run as code.
"""

import ast
import keyword
import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats
from tabpfgen.table.quantities import as_moments

DATE_PARTS = ("year", "month", "day", "weekday", "hour", "minute")
DAY_MINUTES = 1440
# Guards `floor` against a whole number that arithmetic left a hair short.
_HAIR = 1e-9


class Call(NamedTuple):
    """An operator or a function, with its arguments: calls, column names, numbers or a zone."""

    function: str
    arguments: tuple["Node", ...]


type Node = Call | str | float | ZoneInfo


def to_minutes(clock: Floats) -> Floats:
    """Return the minutes since midnight of times such as 1435."""
    return clock // 100 * 60 + clock % 100


def to_clock(minutes: Floats) -> Floats:
    """Write minutes since any midnight as times such as 1435."""
    minutes = np.round(minutes) % DAY_MINUTES
    return minutes // 60 * 100 + minutes % 60


def _date_part(part: str, days: Floats, zone: ZoneInfo | None = None) -> Floats:
    moments = as_moments(days)
    return np.asarray(getattr(moments.tz_convert(zone) if zone else moments, part), dtype=float)


def _whole_years(start: Floats, end: Floats) -> Floats:
    first, last = (d.year + d.month / 20 + d.day / 1000 for d in map(as_moments, (start, end)))
    return np.floor(np.asarray(last - first) + _HAIR)


_OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"},
    **{ast.Pow: "**", ast.Mod: "%", ast.FloorDiv: "//"},
}
# Each has the numbers of arguments that it takes. A date's part may take a time zone too.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{"+": (np.add, 2), "-": (np.subtract, 2), "*": (np.multiply, 2), "/": (np.divide, 2)},
    **{"**": (np.power, 2), "%": (np.mod, 2), "//": (np.floor_divide, 2)},
    **{"abs": (np.abs, 1), "log": (np.log, 1), "exp": (np.exp, 1), "round": (np.round, 1)},
    **{"min": (np.minimum, 2), "max": (np.maximum, 2), "floor": (lambda x: np.floor(x + _HAIR), 1)},
    **{"years": (_whole_years, 2), "minutes": (to_minutes, 1), "clock": (to_clock, 1)},
    **{part: (partial(_date_part, part), 1) for part in DATE_PARTS},
}
# Given a result and the other argument, the first argument and the second.
_INVERSES: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda result, first: first - result),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda result, first: first / result),
    "**": (lambda result, power: result ** (1 / power), None),
    "log": (np.exp,),
    "exp": (np.log,),
    "round": (np.positive,),
    "floor": (lambda result: result + 0.5,),
    "minutes": (to_clock,),
    "clock": (to_minutes,),
    "years": (
        lambda years, end: end - (years + 0.5) * 365.25,
        lambda years, start: start + (years + 0.5) * 365.25,
    ),
}


def quote(name: Hashable) -> str:
    """Write a column's name as a formula needs it."""
    text = str(name)
    is_plain = text.isascii() and text.isidentifier() and not keyword.iskeyword(text)
    return text if is_plain else "`{}`".format(text.replace("`", "``"))


@lru_cache(maxsize=4096)
def parse(text: str) -> tuple[str, Node]:
    """Return the column on the left of the equals sign, and the tree of what is on the right."""
    names: list[str] = []

    def stand_in(found: re.Match[str]) -> str:
        if found["name"] is None and (found["word"] is None or found["call"]):
            return found[0]
        names.append(found["word"] or found["name"].replace("``", "`"))
        return f"_{len(names) - 1}"

    def read(node: ast.AST) -> Node:
        match node:
            case ast.Name(id=label):
                return names[int(label[1:])]
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Call("-", (0.0, read(operand)))
            case ast.BinOp(left=left, op=op, right=right):
                return Call(_OPERATORS[type(op)], (read(left), read(right)))
            case ast.Call(func=ast.Name(id=part), args=[date, ast.Constant(value=str() as zone)]):
                if part in DATE_PARTS:
                    return Call(part, (read(date), ZoneInfo(zone)))
            case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]):
                if _FUNCTIONS[function][1] == len(arguments):
                    return Call(function, tuple(map(read, arguments)))
        raise SyntaxError

    tokens = r"`(?P<name>(?:[^`]|``)*)`|'[^']*'|\"[^\"]*\"|\b(?P<word>[^\W\d]\w*)(?P<call>\s*\()?"
    try:
        match ast.parse(re.sub(tokens, stand_in, text).strip()).body:
            case [ast.Assign(targets=[ast.Name(id="_0")], value=value)]:
                tree = read(value)
                if names[1:] and names[0] not in names[1:]:
                    return names[0], tree
    except (SyntaxError, LookupError, ValueError, OverflowError, RecursionError, MemoryError):
        pass
    functions = ", ".join(name for name in _FUNCTIONS if name.isalpha())
    raise ValueError(
        f"Cannot read the formula {text!r}. Write one column in terms of others, as in 'total = "
        f"net + `sales tax`', with numbers, + - * / // % ** and the functions {functions}."
    )


def names_in(node: Node) -> list[str]:
    """List a tree's columns, once for each time that they occur."""
    if isinstance(node, Call):
        return [name for argument in node.arguments for name in names_in(argument)]
    return [node] if isinstance(node, str) else []


def compute(node: Node, columns: Mapping[str, Floats]) -> Any:
    """Return a tree's value in each row, or NaN where it has none."""
    if not isinstance(node, Call):
        return columns[node] if isinstance(node, str) else node
    with np.errstate(all="ignore"):
        found = _FUNCTIONS[node.function][0](*(compute(own, columns) for own in node.arguments))
    return np.where(np.isfinite(found), found, np.nan)


def can_solve(node: Node, name: str) -> bool:
    """Whether a column occurs once, and every operation on it can be undone."""
    if not isinstance(node, Call):
        return node == name
    undone = zip(node.arguments, _INVERSES.get(node.function, ()), strict=False)
    return names_in(node).count(name) == 1 and any(f and can_solve(own, name) for own, f in undone)


def solve(node: Node, name: str, result: Floats, columns: Mapping[str, Floats]) -> Floats:
    """Return the values of a column at which the tree gives the result."""
    while isinstance(node, Call):
        place = next(k for k, own in enumerate(node.arguments) if name in names_in(own))
        others = [compute(own, columns) for k, own in enumerate(node.arguments) if k != place]
        undo: Any = _INVERSES[node.function][place]
        with np.errstate(all="ignore"):
            result, node = undo(result, *others), node.arguments[place]
    return np.where(np.isfinite(result), result, np.nan)


def find_zone(days: Floats, hours: Floats) -> str | None:
    """Return a time zone in which these moments have these hours, if there is one."""
    shifts = (hours - _date_part("hour", days)) % 24
    if len(days) == 0 or not shifts.any() or len(set(shifts)) > 2:
        return None
    # Of zones that agree on the moments, a well-known one is the likeliest.
    usual = "America/New_York America/Chicago America/Denver America/Los_Angeles Europe/London"
    usual += " Europe/Berlin Europe/Athens Australia/Sydney Pacific/Auckland Asia/Kolkata"
    for zone in [*usual.split(), *(f"Etc/GMT{k:+d}" for k in range(-14, 13))]:
        if (pd.Index(as_moments(days).tz_convert(zone).hour) == hours).all():
            return zone
    return None
