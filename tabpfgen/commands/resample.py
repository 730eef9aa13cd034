"""The samplers' commands: from a file, through a sampler, to a file."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import tabpfgen
from tabpfgen._writing import check_output, drafting
from tabpfgen.commands.evaluate import (
    audit_replacement,
    check_report,
    hold_back,
    read_order,
    read_person,
)
from tabpfgen.commands.inputs import Input, describe_rules, describe_types, pairs, some
from tabpfgen.files.tables import SUFFIXES, check_room, has_types, is_workbook, write_table
from tabpfgen.files.workbook import table_sheets
from tabpfgen.table.containers import read_xy
from tabpfgen.table.limits import check_request
from tabpfgen.table.owners import Owners


class _Outcome(NamedTuple):
    """Batches of cells to write, the estimator that read the table, and what was made.

    Each batch comes with its target. `finish` sees the written file before it gets its name, and
    returns more lines to print.
    """

    batches: Iterable[tuple[pd.DataFrame, Any]]
    fitted: Any
    made: str
    finish: Callable[[Path], list[str]] = lambda _: []


def replace_files(options: Namespace) -> str:
    """Run `replace`, on one table or on several that are related."""
    (options.input, *others), sheets = options.inputs, []
    has_room = is_workbook(options.output) or not options.output.name.lower().endswith(SUFFIXES)
    if is_workbook(options.input) and has_room and not others and options.sheet is None:
        sheets = table_sheets(options.input)
    if others or len(sheets) > 1:
        from tabpfgen.commands.related import replace_related

        return replace_related(options, sheets)
    if options.keys or options.public:
        raise ValueError("--key and --public are for related tables. Give several files.")
    return resample_file(options)


def resample_file(options: Namespace) -> str:
    """Run a sampler's command, and return a few lines on what was done."""
    check_output(options.output, SUFFIXES, options.force)
    if options.command == "replace":
        check_report(options)
    source = Input(options)
    X, y = source.xy()
    _check_size(options, *X.shape)
    generator = tabpfgen.TabPFGen(
        model=options.model,
        device=options.device,
        column_types=source.declared,
        target_type=options.target_type,
        constraints=source.constraints(),
        rules=options.rules,
        random_state=options.seed,
    )
    job = {"summarize": _summarize, "replace": _replace}.get(options.command, _add_rows)
    batches, fitted, made, finish = job(source, X, y, generator)
    has_classes, counts = fitted.target_type_ == "classes", Counter[Any]()

    def counted() -> Iterator[pd.DataFrame]:
        for cells, target in batches:
            counts.update(target.value_counts().to_dict() if has_classes else {})
            yield cells

    with drafting(options.output, options.force) as draft:
        n_rows = write_table(draft, counted(), source.file.dialect)
        last_lines = finish(draft)

    lines = [f"Wrote {n_rows:,} rows to {options.output}: {made}."]
    if y is not None and has_classes:
        changes = [f"{c} ({was:,} -> {counts[c]:,})" for c, was in y.value_counts().items()]
        lines.append(f"target {y.name}, read as classes: {some(changes)}")
    elif y is not None:
        lines.append(f"target {y.name}, read as a quantity")
    lines += describe_types(fitted.column_types_) + describe_rules(fitted.rules_)
    if strays := source.spelling.stray_words():
        lines.append(f"modelled as missing: {some(strays)}")
    return "\n".join(lines + last_lines)


def _check_size(options: Namespace, n_rows: int, n_columns: int) -> None:
    """Refuse more rows than can be made or written, before the model's libraries are loaded."""
    if options.command == "summarize":
        n_rows, n_columns = min(n_rows, options.rows), min(n_columns, options.features or n_columns)
    elif getattr(options, "rows", None) is not None:
        check_request(n_rows := options.rows, "--rows")
    elif getattr(options, "ratio", None) is not None:
        check_request(options.ratio * n_rows, "--ratio")
        n_rows += options.ratio * n_rows
    check_room(options.output, n_rows, n_columns)


def _add_rows(source: Input, X: pd.DataFrame, y: Any, generator: Any) -> _Outcome:
    """Put synthetic rows under the real ones, which stay as they were read."""
    options, spelling = source.options, source.spelling
    source.check_marker("marks synthetic rows")
    sampler: tabpfgen.TabPFGenBalancer | tabpfgen.TabPFGenAugmenter
    if options.command == "balance":
        labels = dict(zip(spelling.cells[y.name].astype(str).str.strip(), y, strict=True))
        strategy = _strategy(options.strategy, labels)
        sampler = tabpfgen.TabPFGenBalancer(sampling_strategy=strategy, generator=generator)
        n_new = sum(sampler.fit(X, y).sampling_strategy_.values())
        check_room(options.output, len(X) + n_new, X.shape[1])
    else:
        ratio = "auto" if options.ratio is None else options.ratio
        sampler = tabpfgen.TabPFGenAugmenter(ratio=ratio, generator=generator)
    new = _spelled(source, sampler.fit_batches(X, y))
    no, yes = (False, True) if has_types(options.output) else ("false", "true")
    marked = chain(
        [(spelling.cells.assign(**{options.marker: no}), y)],
        ((cells.assign(**{options.marker: yes}), target) for cells, target in new),
    )
    made = f"{len(X):,} real, then the synthetic ones, marked in column {options.marker!r}"
    fitted: Any = sampler.generator_
    if isinstance(sampler, tabpfgen.TabPFGenBalancer) and sampler.target_type_ == "continuous":
        # Its generator has the ranges as classes, and the target as a column.
        added = [
            f"{n:,} with {y.name} {_range(*ends)}" for ends, n in sampler.sampling_strategy_.items()
        ]
        made += f" ({some(added)})"
        types = {name: fitted.column_types_[name] for name in X.columns}
        fitted = Namespace(target_type_="continuous", column_types_=types, rules_=fitted.rules_)
    return _Outcome(marked, fitted, made)


def _range(low: Any, high: Any) -> str:
    return " ".join([f"from {low}"] * (low is not None) + [f"up to {high}"] * (high is not None))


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
    ((cells, target),) = _spelled(source, [sampler.fit_resample(X, y)])
    if len(X) <= options.rows:
        unchanged = spelling.cells[cells.columns]
        return _Outcome([(unchanged, target)], sampler, "all the real rows, unchanged")
    made = f"a summary of {len(X):,} rows, which is not private"
    return _Outcome([(cells, target)], sampler, made)


def _replace(source: Input, X: pd.DataFrame, y: Any, generator: Any) -> _Outcome:
    options = source.options
    if options.report is None and (options.sensitive, options.holdout_share) != (None, None):
        raise ValueError("--sensitive and --holdout-share are for a report. Give --report.")
    if options.sensitive is not None:
        source.column(options.sensitive, "--sensitive")
    read_xy(X, y)  # A bad row is refused whether or not it would be held back.
    held = np.zeros(len(X), dtype=bool) if options.report is None else hold_back(source, y)
    generator.set_params(
        person=read_person(source),
        order_by=read_order(source),
        min_count=options.min_count,
        smoothing=options.smoothing,
    )
    sampler = tabpfgen.TabPFGenReplacer(
        len(X) if options.rows is None else options.rows, generator=generator
    )
    batches = sampler.fit_batches(X[~held], None if y is None else y[~held])
    fitted: Any = sampler.generator_

    def finish(written: Path) -> list[str]:
        found = f"protected: {fitted.people_}"
        found += f", in the order of {fitted.order_by_!r}" * (fitted.order_by_ is not None)
        if options.report is None:
            return [
                found,
                "This is measured protection, not differential privacy. --report audits it.",
            ]
        settings = fitted.get_params(deep=False) | {"model": Path(str(fitted.model)).name}
        return [
            found,
            "",
            audit_replacement(source, written, held, settings, fitted.column_treatments_ or {}),
        ]

    made = f"all synthetic, from {(~held).sum():,} real rows"
    made += f", with {held.sum():,} more held back for the report" * bool(held.any())
    owners = fitted.people_.of(source.spelling.table)
    return _Outcome(_spelled(source, batches, options.min_count, owners), fitted, made, finish)


def _strategy(text: str, labels: dict[str, Any]) -> str | float | dict[Any, int]:
    """Read --strategy. `labels` maps the classes as spelled in the file to their values."""
    if "=" not in text:
        return float(text) if text.replace(".", "", 1).isdecimal() else text
    counts: dict[Any, int] = {}
    for name, count in pairs(text.split(","), "--strategy", "CLASS=COUNT,CLASS=COUNT"):
        ends = re.fullmatch(r"(-?\d+(?:\.\d+)?)?\.\.(-?\d+(?:\.\d+)?)?", name.strip())
        if ends and name.strip() not in labels and count.strip().isdecimal():
            counts[tuple(end and float(end) for end in ends.groups())] = int(count)
            continue
        if name.strip() not in labels or not count.strip().isdecimal():
            raise ValueError(
                "--strategy needs a class, or a range such as 10..20, and a whole number; got "
                f"{name}={count}. The classes are {some(list(labels))}."
            )
        counts[labels[name.strip()]] = int(count)
    return counts


def _spelled(
    source: Input,
    batches: Iterable[tuple[Any, Any]],
    min_count: int = 1,
    owners: Owners | None = None,
) -> Iterator[tuple[pd.DataFrame, Any]]:
    for X, y in batches:
        new = pd.concat([X, y], axis=1)
        yield source.spelling.spell(new, source.options.seed, min_count, owners), y
