"""The samplers' commands: from a file, through a sampler, to a file."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import tabpfgen
from tabpfgen._writing import check_output, drafting
from tabpfgen.commands.audit import audit, check_report, hold_back
from tabpfgen.commands.inputs import Input, describe_types, pairs, some
from tabpfgen.table.containers import read_xy
from tabpfgen.table.files import SUFFIXES, write_table


class _Outcome(NamedTuple):
    """The cells to write, their target, the estimator that read the table, and what was made.

    `finish` sees the written file before it gets its name, and returns more lines to print.
    """

    cells: pd.DataFrame
    target: Any
    fitted: Any
    made: str
    finish: Callable[[Path], list[str]] = lambda _: []


def resample_file(options: Namespace) -> str:
    """Run a sampler's command, and return a few lines on what was done."""
    check_output(options.output, SUFFIXES, options.force)
    if options.command == "replace":
        check_report(options)
    source = Input(options)
    X, y = source.xy()
    generator = tabpfgen.TabPFGen(
        model=options.model,
        device=options.device,
        column_types=source.declared,
        target_type=options.target_type,
        constraints=source.constraints(),
        random_state=options.seed,
    )
    job = {"summarize": _summarize, "replace": _replace}.get(options.command, _add_rows)
    with drafting(options.output) as draft:
        cells, y_out, fitted, made, finish = job(source, X, y, generator)
        write_table(draft, cells, source.file)
        last_lines = finish(draft)

    lines = [f"Wrote {len(cells):,} rows to {options.output}: {made}."]
    if y is not None:
        lines.append(_describe_target(y, y_out, fitted.target_type_))
    lines += describe_types(fitted.column_types_)
    if strays := source.spelling.stray_words():
        lines.append(f"modelled as missing: {some(strays)}")
    return "\n".join(lines + last_lines)


def _add_rows(source: Input, X: pd.DataFrame, y: Any, generator: Any) -> _Outcome:
    """Put synthetic rows under the real ones, which stay as they were read."""
    options, spelling = source.options, source.spelling
    source.check_marker("marks synthetic rows")
    sampler: tabpfgen.TabPFGenBalancer | tabpfgen.TabPFGenAugmenter
    if options.command == "balance":
        labels = dict(zip(spelling.cells[y.name].str.strip(), y, strict=True))
        strategy = _strategy(options.strategy, labels)
        sampler = tabpfgen.TabPFGenBalancer(sampling_strategy=strategy, generator=generator)
    else:
        ratio = "auto" if options.ratio is None else options.ratio
        sampler = tabpfgen.TabPFGenAugmenter(ratio=ratio, generator=generator)
    X_out, y_out = sampler.fit_resample(X, y)
    new = pd.concat([X_out, y_out], axis=1)[sampler.synthetic_mask_]
    cells = pd.concat([spelling.cells, spelling.spell(new, options.seed)], ignore_index=True)
    marks = pd.Series(np.where(sampler.synthetic_mask_, "true", "false"), name=options.marker)
    made = f"{len(X):,} real, then {len(new):,} synthetic, marked in column {options.marker!r}"
    return _Outcome(pd.concat([cells, marks], axis=1), y_out, sampler.generator_, made)


def _summarize(source: Input, X: pd.DataFrame, y: Any, generator: Any) -> _Outcome:
    options, spelling = source.options, source.spelling
    if options.features is not None:
        if y is None:
            raise ValueError("--features picks the columns that predict a target. Give --target.")
        declared = generator.column_types
        X = tabpfgen.FeatureReducer(
            options.features,
            column_types=declared,
            target_type=options.target_type,
            random_state=options.seed,
        ).fit_transform(X, y)
        generator.set_params(column_types={n: kind for n, kind in declared.items() if n in X})
    sampler = tabpfgen.TabPFGenSummarizer(options.rows, generator=generator)
    X_out, y_out = sampler.fit_resample(X, y)
    cells = spelling.spell(pd.concat([X_out, y_out], axis=1), options.seed)
    if len(X) <= options.rows:
        return _Outcome(
            spelling.cells[cells.columns], y_out, sampler, "all the real rows, unchanged"
        )
    return _Outcome(cells, y_out, sampler, f"a summary of {len(X):,} rows, which is not private")


def _replace(source: Input, X: pd.DataFrame, y: Any, generator: Any) -> _Outcome:
    options, table = source.options, source.spelling.table
    if options.report is None and (options.sensitive, options.holdout_share) != (None, None):
        raise ValueError("--sensitive and --holdout-share are for a report. Give --report.")
    if options.sensitive is not None:
        source.column(options.sensitive, "--sensitive")
    read_xy(X, y)  # A bad row is refused whether or not it would be held back.
    held = np.zeros(len(X), dtype=bool) if options.report is None else hold_back(source, y)
    generator.set_params(min_count=options.min_count, smoothing=options.smoothing)
    sampler = tabpfgen.TabPFGenReplacer(
        len(X) if options.rows is None else options.rows, generator=generator
    )
    X_out, y_out = sampler.fit_resample(X[~held], None if y is None else y[~held])
    new, fitted = pd.concat([X_out, y_out], axis=1), sampler.generator_

    def finish(written: Path) -> list[str]:
        if options.report is None:
            return ["This is measured protection, not differential privacy. --report audits it."]
        ids = {name: kind for name, kind in fitted.column_types_.items() if kind == "id"}
        tables = table[~held], source.read_other(written), table[held] if held.any() else None
        report = audit(source, *tables, source.declared | ids, fitted.target_type_ or "auto")
        report.save(options.report)
        return ["", str(report), f"Wrote the report to {options.report}."]

    made = f"all synthetic, from {(~held).sum():,} real rows"
    made += f", with {held.sum():,} more held back for the report" * bool(held.any())
    cells = source.spelling.spell(new, options.seed, options.min_count)
    return _Outcome(cells, y_out, fitted, made, finish)


def _strategy(text: str, labels: dict[str, Any]) -> str | float | dict[Any, int]:
    """Read --strategy. `labels` maps the classes as spelled in the file to their values."""
    if "=" not in text:
        return float(text) if text.replace(".", "", 1).isdecimal() else text
    counts = {}
    for name, count in pairs(text.split(","), "--strategy", "CLASS=COUNT,CLASS=COUNT"):
        if name.strip() not in labels or not count.strip().isdecimal():
            raise ValueError(
                f"--strategy needs a class and a whole number; got {name}={count}. "
                f"The classes are {some(list(labels))}."
            )
        counts[labels[name.strip()]] = int(count)
    return counts


def _describe_target(before: pd.Series, after: pd.Series, reading: str | None) -> str:
    if reading != "classes":
        return f"target {before.name}, read as a quantity"
    was, now = before.value_counts().to_dict(), after.value_counts().to_dict()
    counts = [f"{label} ({was[label]:,} -> {now.get(label, 0):,})" for label in was]
    return f"target {before.name}, read as classes: {some(counts)}"
