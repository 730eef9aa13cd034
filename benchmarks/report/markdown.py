"""Figures and tables as Markdown."""

import re

import pandas as pd

from benchmarks.report.statistics import Interval


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """Spell a score without its leading zero. A missing one is left blank."""
    if pd.isna(value):
        return ""
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{sign}z.{digits}f}")


def amount(value: float) -> str:
    """Spell seconds or a ratio with two digits, or with all its whole ones."""
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def with_margin(lead: Interval) -> str:
    """Spell a difference and its interval."""
    return f"{number(lead.mean, sign='+')} ± {number(lead.margin)}".removesuffix(" ± ")


def table(cells: pd.DataFrame, *corner: str) -> str:
    """Lay cells out under their names. `corner` names the levels of the index."""
    rows = cells.where(cells.notna(), "").rename_axis(index=list(corner)).reset_index()
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [rows.columns, *rows.to_numpy()]]
    return "\n".join([lines[0], "|---" * rows.shape[1] + "|", *lines[1:]])


def folded(title: str, text: str) -> str:
    """Hide text under a title that opens it."""
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


def join(*parts: str) -> str:
    """Set the parts that are not empty as paragraphs."""
    return "\n\n".join(filter(None, parts))
