"""The result of an evaluation: a verdict, its figures, and the page that shows them."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from tabpfgen._writing import check_output, drafting
from tabpfgen.evaluation.bins import Histogram
from tabpfgen.evaluation.checks import Check, Status, percent
from tabpfgen.evaluation.coefficients import Coefficient
from tabpfgen.evaluation.histories import Course
from tabpfgen.evaluation.rules import RuleCheck

SUFFIXES = (".html", ".htm")
CAVEAT = (
    "This is measured protection against the attacks listed, not differential privacy: another "
    "attack may find more."
)
_WORDS = {
    "pass": "pass",
    "fail": "fail",
    "unclear": "cannot tell",
    "not assessed": "not assessed",
    "info": "not judged",
}


@dataclass(frozen=True)
class Section:
    """Privacy, utility or fidelity: its status, that status in a sentence, and its checks."""

    name: str
    status: Status
    summary: str
    checks: list[Check]

    @property
    def findings(self) -> list[str]:
        """What the checks that did not pass have to say."""
        return [check.finding for check in self.checks if check.finding]


@dataclass(frozen=True)
class Record:
    """How a report came about: the options, and what was done with each column, as text."""

    version: str
    seed: int
    options: dict[str, str]
    columns: dict[str, str]
    generator_options: dict[str, str] = field(default_factory=dict)
    generator_columns: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Report:
    """What `evaluate` found. It holds figures and binned counts, and no rows."""

    sections: list[Section]
    rows: dict[str, int]
    people: dict[str, int]
    notes: list[str]
    coefficients: list[Coefficient]
    histograms: list[Histogram]
    min_count: int
    record: Record
    rules: list[RuleCheck]
    courses: list[Course]

    @property
    def leaks(self) -> bool:
        """Whether a privacy check failed, so that the table must not be released."""
        return self.sections[0].status == "fail"

    @property
    def verdict(self) -> list[str]:
        """Plain sentences on privacy, on utility and on fidelity, in that order."""
        return [" ".join([section.summary, *section.findings]) for section in self.sections]

    def with_generator(self, options: Mapping[Any, Any], columns: Mapping[Any, Any]) -> "Report":
        """Return the report with the generator's options, and what it did with each column.

        They are recorded as text, and change no check.
        """
        settings, treatments = (
            {str(k): str(v) for k, v in own.items()} for own in (options, columns)
        )
        record = replace(self.record, generator_options=settings, generator_columns=treatments)
        return replace(self, record=record)

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict and every figure as plain JSON types, with None for no figure."""
        found: dict[str, Any] = {"verdict": self.verdict, "rows": dict(self.rows)}
        found["people"] = dict(self.people)
        for section in self.sections:
            found[section.name] = {"status": section.status} | {
                c.key: {
                    "value": _plain(c.value),
                    "baseline": _plain(c.baseline),
                    "status": c.status,
                }
                for c in section.checks
            }
        found["coefficients"] = [
            {key: _plain(value) for key, value in row._asdict().items()}
            for row in self.coefficients
        ]
        found["rules"] = [row._asdict() for row in self.rules]
        return found | {"notes": [*self.notes, CAVEAT], "record": asdict(self.record)}

    def to_html(self) -> str:
        """Return one page that needs no other file, no network and no scripts."""
        from jinja2 import Environment, StrictUndefined

        from tabpfgen.evaluation import plots

        template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.tests["finite"] = lambda value: np.isfinite(value)
        return environment.from_string(template).render(
            report=self, plots=plots, words=_WORDS, caveat=CAVEAT, percent=percent
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole page or nothing."""
        check_output(Path(path), SUFFIXES, force=True)
        with drafting(Path(path)) as draft:
            draft.write_text(self.to_html(), encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles away from the notebook's.
        return (
            f'<iframe sandbox title="Synthetic data report" srcdoc="{escape(self.to_html())}" '
            'style="width:100%;height:720px;border:0"></iframe>'
        )

    def __str__(self) -> str:
        lines = []
        for section in self.sections:
            lines += [section.summary, *(f"  - {finding}" for finding in section.findings)]
        checks = [c for s in self.sections for c in s.checks if c.status != "not assessed"]
        width = max(len(check.title) for check in checks)
        lines += ["", f"{'':{width}}   measured   baseline"]
        lines += [
            f"{c.title:{width}}  {c.show(c.value):>9}  {c.show(c.baseline):>9}  {_WORDS[c.status]}"
            for c in checks
        ]
        origin = f"Audited by tabpfgen {self.record.version} with seed {self.record.seed}."
        return "\n".join([*lines, "", *self.notes, origin, CAVEAT])

    def __repr__(self) -> str:
        return f"Report({', '.join(f'{s.name}={s.status!r}' for s in self.sections)})"


def _plain(value: Any) -> Any:
    if not isinstance(value, float | np.floating):
        return value
    return float(value) if np.isfinite(value) else None
