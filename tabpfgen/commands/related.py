"""`replace` for related tables: several files, or the sheets of one workbook."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import tabpfgen
from tabpfgen._writing import check_output, check_suffix, drafting
from tabpfgen.commands import LeakError
from tabpfgen.commands.evaluate import check_report, hold_back, read_order, read_person, save_report
from tabpfgen.commands.inputs import Input, pairs
from tabpfgen.evaluation import evaluate
from tabpfgen.evaluation.reading import identify_people
from tabpfgen.files import workbook
from tabpfgen.files.folder import check_folder, drafting_folder
from tabpfgen.files.tables import SUFFIXES, is_workbook, write_table
from tabpfgen.related.family import Family
from tabpfgen.related.replacing import Replacement
from tabpfgen.table.containers import read_xy
from tabpfgen.table.owners import Owners

_FOR_ONE_TABLE = {
    "target": "--target",
    "rows": "--rows",
    "sheet": "--sheet",
    "sensitive": "--sensitive",
    "constraints": "--constraint",
    "together": "--together",
}


def replace_related(options: Namespace, sheets: list[str]) -> str:
    """Replace the input files, or these sheets of the only one, and say what was done."""
    hint = " For one sheet alone, pass --sheet." * bool(sheets)
    for name, option in _FOR_ONE_TABLE.items():
        if getattr(options, name) not in (None, []):
            raise ValueError(f"{option} is for one table, not for several. Leave it out.{hint}")
    if options.report is None and options.holdout_share is not None:
        raise ValueError("--holdout-share is for a report. Give --report.")
    paths = dict.fromkeys(sheets, options.inputs[0]) or dict(_name_files(options.inputs))
    inputs = [path.resolve() for path in paths.values()]
    if any(options.output.resolve() in (path, path.parent) for path in inputs):
        raise ValueError(f"{options.output} holds the real tables. Choose another name.")
    if sheets and is_workbook(options.output):
        check_output(options.output, SUFFIXES, options.force)
    elif options.output.name.lower().endswith(SUFFIXES):
        raise ValueError(f"Several tables are written to a folder, and {options.output} is a file.")
    else:
        check_folder(options.output, [path.name for path in options.inputs], options.force)
    own = dict(_split_options(options, paths, bool(sheets)))
    for one in own.values():
        check_report(one)
    sources = {name: Input(one) for name, one in own.items()}
    tables = {name: read_xy(source.spelling.table, None)[0] for name, source in sources.items()}
    keys = dict(pairs(options.keys, "--key", "TABLE.COLUMN=TABLE.COLUMN")) or "auto"
    try:
        whole = Family(tables, keys, options.public)
    except ValueError as error:
        raise ValueError(f"{error}{hint}") from None
    seen, held = (whole, whole) if options.report is None else _hold_back(whole, sources)
    generators = {name: _generator(sources[name]) for name in whole.members}
    sizes = {name: len(table) for name, table in tables.items()}
    replacement = Replacement(seen, generators, options.seed, sizes)
    new = replacement.tables()

    lines = [f"Wrote {len(tables)} tables to {options.output}."]
    cells = {name: source.spelling.cells for name, source in sources.items()}
    for name, table in new.items():
        root, fitted = whole.members[name].root, replacement.generators
        found = fitted[root].people_
        assert found is not None
        people = Owners(found.of(tables[root]).of_rows[whole.members[name].ancestors[root]])
        cells[name] = sources[name].spelling.spell(table, options.seed, options.min_count, people)
        order = "" if (clock := fitted[name].order_by_) is None else f", in the order of {clock}"
        lines.append(f"{name}: {len(table):,} synthetic rows for {sizes[name]:,} real ones{order}")
        lines += [f"protected: {found}"] * (name == root)
    lines += [f"{name}: public, and copied as it is" for name in options.public]
    lines += [f"key: {link}" for link in whole.links]
    if options.report is None:
        lines.append("This is measured protection, not differential privacy. --report audits it.")
    else:
        lines += _audit(seen, whole.like({**tables, **new}), held, sources)

    _write({name: [table] for name, table in cells.items()}, sources, options)
    return "\n".join(lines)


def _write(
    batches: Mapping[str, list[pd.DataFrame]], sources: Mapping[str, Input], options: Namespace
) -> None:
    """Write one workbook, or a folder with a file for each input."""
    if is_workbook(options.output):
        with drafting(options.output, options.force) as draft:
            workbook.write(draft, batches)
        return
    files = [path.name for path in options.inputs]
    with drafting_folder(options.output, files, options.force) as folder:
        if len(files) == 1:
            workbook.write(folder / files[0], batches)
        else:
            for file, (name, source) in zip(files, sources.items(), strict=True):
                write_table(folder / file, batches[name], source.file.dialect)


def _name_files(paths: list[Path]) -> Iterator[tuple[str, Path]]:
    """Call each table by its file's name, without the suffix."""
    names: dict[str, Path] = {}
    for path in paths:
        check_suffix(path, SUFFIXES)
        name = path.name[: -max(len(end) for end in SUFFIXES if path.name.lower().endswith(end))]
        if name in names:
            raise ValueError(f"{names[name]} and {path} are both called {name!r}. Rename one.")
        yield name, names.setdefault(name, path)


def _split_options(
    options: Namespace, paths: Mapping[str, Path], are_sheets: bool
) -> Iterator[tuple[str, Namespace]]:
    """Give each table the options that it would have by itself."""

    def by_table(texts: list[str], option: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in paths}
        for text in texts:
            if not (names := [name for name in paths if text.startswith(f"{name}.")]):
                raise ValueError(
                    f"{option} must start with one of the tables {list(paths)} and a full stop; "
                    f"got {text!r}."
                )
            found[name := max(names, key=len)].append(text.removeprefix(f"{name}."))
        return found

    types = by_table(options.types, "--type")
    people = by_table([options.person] * (options.person != "auto"), "--person")
    shared = [text for text in options.order_by if text.casefold() in ("auto", "none")]
    orders = by_table([text for text in options.order_by if text not in shared], "--order-by")
    for name, path in paths.items():
        report = options.report and options.report.with_stem(f"{options.report.stem}-{name}")
        own = {
            "input": path,
            "output": path,  # Only its format counts.
            "sheet": name if are_sheets else None,
            "types": types[name],
            "person": [*people[name], "auto"][0],
            "order_by": shared + orders[name],
            "report": None if name in options.public else report,
        }
        yield name, Namespace(**vars(options) | own)


def _generator(source: Input) -> "tabpfgen.TabPFGen":
    options = source.options
    return tabpfgen.TabPFGen(
        model=options.model,
        device=options.device,
        column_types=source.declared,
        rules=options.rules,
        person=read_person(source),
        order_by=read_order(source),
        min_count=options.min_count,
        smoothing=options.smoothing,
    )


def _hold_back(family: Family, sources: Mapping[str, Input]) -> tuple[Family, Family]:
    """Split off some people with all their rows, except of tables that others' rows point at."""
    members = family.members
    shared = {members[link.parent].root for own in members.values() for link in own.matched}
    held = {
        name: np.zeros(len(family.tables[name]), dtype=bool)
        if name in shared
        else hold_back(sources[name], None)
        for name, member in members.items()
        if member.main is None
    }
    seen, unseen = dict(family.tables), dict(family.tables)
    for name, member in members.items():
        is_held, table = held[member.root][member.ancestors[member.root]], family.tables[name]
        seen[name] = table[~is_held].reset_index(drop=True)
        unseen[name] = table[is_held].reset_index(drop=True) if member.root not in shared else table
    return family.like(seen), family.like(unseen)


def _audit(seen: Family, new: Family, held: Family, sources: Mapping[str, Input]) -> list[str]:
    """Audit each table beside its parents' columns. A leak in any raises `LeakError`."""
    lines, leaks = [], False
    for name, member in seen.members.items():
        source, root = sources[name], sources[member.root]
        key = identify_people(seen.tables[member.root], None, read_person(root), root.declared)[0]
        key = key or [link.key for link in seen.links if link.parent == member.root][:1]
        types = {link.column: "categorical" for link in member.looked_up} | source.declared
        is_held = len(held.tables[member.root]) < len(root.spelling.table)
        report = evaluate(
            seen.joined(name),
            new.joined(name),
            held.joined(name) if is_held and len(held.tables[name]) else None,
            person=[own if name == member.root else f"{member.root}.{own}" for own in key] or None,
            order_by=read_order(source),
            column_types=types,
            min_count=source.options.min_count,
            random_state=source.options.seed or 0,
        )
        lines += ["", f"Table {name}", save_report(report, source.options)]
        leaks |= report.leaks
    if leaks:
        raise LeakError("\n".join([*lines[1:], "The audit failed, so no table was written."]))
    return lines
