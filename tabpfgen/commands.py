"""What the commands do: from a file, through a sampler, to a file."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import tabpfgen
from tabpfgen.table.files import check_output, find_column, read_table, write_table
from tabpfgen.table.spelling import Spelling

_LISTED = 12


class _Outcome(NamedTuple):
    """The cells to write, their target, the estimator that read the table, and what was made."""

    cells: pd.DataFrame
    target: Any
    fitted: Any
    made: str


def resample_file(options: Namespace) -> str:
    """Run `balance`, `augment` or `summarize`, and return a few lines on what was done."""
    check_output(options.output, options.force)
    source = read_table(options.input, options.target, options.encoding)
    declared = {
        find_column(source.cells, name, "--type"): kind
        for name, kind in _pairs(options.types, "--type", "COLUMN=TYPE")
    }
    if source.target in declared:
        raise ValueError(f"--type does not apply to the target, {source.target!r}. Leave it out.")
    as_text = {name for name, kind in declared.items() if kind != "numeric"}
    spelling = Spelling(source.cells, source.delimiter, options.decimal, options.dates, as_text)
    X = spelling.table.copy()
    y = None if source.target is None else X.pop(source.target)
    if X.columns.empty:
        raise ValueError(f"{options.input} has no column besides the target.")

    generator = tabpfgen.TabPFGen(
        model=options.model,
        device=options.device,
        column_types=declared,
        target_type=options.target_type,
        random_state=options.seed,
    )
    job = _summarize if options.command == "summarize" else _add_rows
    cells, y_out, fitted, made = job(options, spelling, X, y, generator)
    write_table(options.output, cells, source)

    lines = [f"Wrote {len(cells):,} rows to {options.output}: {made}."]
    if y is not None:
        lines.append(_describe_target(y, y_out, fitted.target_type_))
    types = fitted.column_types_
    for kind in sorted(set(types.values())):
        lines.append(f"{kind}: {_some([name for name in types if types[name] == kind])}")
    if strays := spelling.stray_words():
        lines.append(f"modelled as missing: {_some(strays)}")
    return "\n".join(lines)


def _add_rows(
    options: Namespace, spelling: Spelling, X: pd.DataFrame, y: Any, generator: Any
) -> _Outcome:
    """Put synthetic rows under the real ones, which stay as they were read."""
    if options.marker in spelling.cells.columns:
        raise ValueError(
            f"The table already has a column {options.marker!r}. Name the column that marks "
            "synthetic rows with --marker."
        )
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


def _summarize(
    options: Namespace, spelling: Spelling, X: pd.DataFrame, y: Any, generator: Any
) -> _Outcome:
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


def _pairs(items: list[str], option: str, form: str) -> list[tuple[str, str]]:
    for item in items:
        if "=" not in item:
            raise ValueError(f"{option} takes {form}; got {item!r}.")
    return [(name, value) for name, _, value in (item.rpartition("=") for item in items)]


def _strategy(text: str, labels: dict[str, Any]) -> str | float | dict[Any, int]:
    """Read --strategy. `labels` maps the classes as spelled in the file to their values."""
    if "=" not in text:
        return float(text) if text.replace(".", "", 1).isdecimal() else text
    counts = {}
    for name, count in _pairs(text.split(","), "--strategy", "CLASS=COUNT,CLASS=COUNT"):
        if name.strip() not in labels or not count.strip().isdecimal():
            raise ValueError(
                f"--strategy needs a class and a whole number; got {name}={count}. "
                f"The classes are {_some(list(labels))}."
            )
        counts[labels[name.strip()]] = int(count)
    return counts


def _describe_target(before: pd.Series, after: pd.Series, reading: str | None) -> str:
    if reading != "classes":
        return f"target {before.name}, read as a quantity"
    was, now = before.value_counts().to_dict(), after.value_counts().to_dict()
    counts = [f"{label} ({was[label]:,} -> {now[label]:,})" for label in was]
    return f"target {before.name}, read as classes: {_some(counts)}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
