"""`impute`: a file with its missing cells filled, and every other cell as it was written."""

import warnings
from argparse import Namespace

import pandas as pd

from tabpfgen._writing import check_output, drafting
from tabpfgen.commands.inputs import Input, describe_rules, describe_types, some
from tabpfgen.files.tables import SUFFIXES, check_room, write_table
from tabpfgen.impute.imputer import TabPFGenImputer, UnfilledWarning
from tabpfgen.table.limits import check_request


def impute_file(options: Namespace) -> str:
    """Run `impute`, and return a few lines on what was done."""
    check_output(options.output, SUFFIXES, options.force)
    if options.draws is not None and options.draws < 1:
        raise ValueError(f"--draws must be at least 1; got {options.draws}.")
    source = Input(options)
    if options.draws:
        source.check_marker("numbers the draws")
    X, spelling = source.xy()[0], source.spelling
    check_request(n_wanted := len(X) * (options.draws or 1), "--draws")
    check_room(options.output, n_wanted, X.shape[1])
    imputer = TabPFGenImputer(
        column_types=source.declared,
        rules=options.rules,
        model=options.model,
        device=options.device,
        random_state=options.seed,
    ).fit(X)
    blanks = pd.DataFrame({name: spelling.is_blank(name) for name in X})
    wanted = blanks.loc[:, blanks.any() & ~X.columns.isin(imputer.unfilled_)]

    counts: list[pd.Series] = []

    def fill(number: int) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=UnfilledWarning):
            table = imputer.sample(X, 1)[0] if options.draws else imputer.transform(X)
        cells = spelling.cells.copy()
        counts.append(n_filled := (wanted & table[wanted.columns].notna()).sum())
        for name in wanted.columns[n_filled > 0]:
            gaps = wanted[name] & table[name].notna()
            cells.loc[gaps, name] = spelling.spell(table.loc[gaps, [name]], None)[name].array
        if options.output.suffix.lower() == ".parquet":
            cells = pd.concat([cells, source.file.row_labels], axis=1)
        return cells.assign(**{options.marker: number + 1}) if options.draws else cells

    with drafting(options.output, options.force) as draft:
        n_rows = write_table(draft, map(fill, range(options.draws or 1)), source.file.dialect)

    done = f"filled {int(counts[0].sum()):,} cells in {(counts[0] > 0).sum():,} columns"
    if options.draws:
        done += f" of each of {options.draws:,} copies, numbered in column {options.marker!r}"
    lines = [f"Wrote {n_rows:,} rows to {options.output}: {done}."]
    lines += describe_types(imputer.column_types_) + describe_rules(imputer.rules_)
    if void := wanted.columns[counts[0] < wanted.sum()].tolist():
        lines.append(f"left missing where they do not apply: {some(void)}")
    if n_empty := blanks.all(axis=1).sum():
        lines.append(f"rows with no known cell, filled like the others: {n_empty:,}")
    if left := [name for name in imputer.unfilled_ if blanks[name].any()]:
        lines.append(f"left missing, with nothing to learn from: {some(left)}")
    if strays := spelling.stray_words():
        lines.append(f"kept as written: {some(strays)}")
    return "\n".join(lines)
