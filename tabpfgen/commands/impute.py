"""`impute`: a file with its missing cells filled, and every other cell as it was written."""

import warnings
from argparse import Namespace

import pandas as pd

from tabpfgen._writing import check_output, drafting
from tabpfgen.commands.inputs import Input, describe_types, some
from tabpfgen.imputer import TabPFGenImputer, UnfilledWarning
from tabpfgen.table.files import SUFFIXES, write_table


def impute_file(options: Namespace) -> str:
    """Run `impute`, and return a few lines on what was done."""
    check_output(options.output, SUFFIXES, options.force)
    if options.draws is not None and options.draws < 1:
        raise ValueError(f"--draws must be at least 1; got {options.draws}.")
    source = Input(options)
    if options.draws:
        source.check_marker("numbers the draws")
    X, spelling = source.xy()[0], source.spelling
    imputer = TabPFGenImputer(
        column_types=source.declared,
        model=options.model,
        device=options.device,
        random_state=options.seed,
    ).fit(X)
    with warnings.catch_warnings(action="ignore", category=UnfilledWarning):
        tables = imputer.sample(X, options.draws) if options.draws else [imputer.transform(X)]

    blanks = pd.DataFrame({name: spelling.is_blank(name) for name in X})
    wanted = blanks.loc[:, blanks.any() & ~X.columns.isin(imputer.unfilled_)]
    copies = []
    for number, table in enumerate(tables, 1):
        cells = spelling.cells.copy()
        for name, gaps in wanted.items():
            cells.loc[gaps, name] = spelling.spell(table.loc[gaps, [name]], None)[name].to_numpy()
        copies.append(cells.assign(**{options.marker: number}) if options.draws else cells)
    with drafting(options.output) as draft:
        write_table(draft, pd.concat(copies), source.file)

    done = f"filled {wanted.to_numpy().sum():,} cells in {wanted.shape[1]:,} columns"
    if options.draws:
        done += f" of each of {options.draws:,} copies, numbered in column {options.marker!r}"
    lines = [f"Wrote {len(X) * len(copies):,} rows to {options.output}: {done}."]
    lines += describe_types(imputer.column_types_)
    if left := [name for name in imputer.unfilled_ if blanks[name].any()]:
        lines.append(f"left missing, with nothing to learn from: {some(left)}")
    if strays := spelling.stray_words():
        lines.append(f"kept as written: {some(strays)}")
    return "\n".join(lines)
