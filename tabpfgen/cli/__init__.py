"""The command line's options. Heavy libraries load only once a command has work to do."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tabpfgen import __version__
from tabpfgen.commands import LeakError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See '{self.prog} --help'.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack the letters of a column's name, which is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        if options.command == "demo":
            from tabpfgen.cli.demo import run_demo

            print(run_demo())
        elif options.command == "evaluate":
            from tabpfgen.commands.evaluate import evaluate_files

            print(evaluate_files(options))
        elif options.command == "impute":
            from tabpfgen.commands.impute import impute_file

            print(impute_file(options))
        else:
            from tabpfgen.commands.resample import replace_files, resample_file

            print((replace_files if options.command == "replace" else resample_file)(options))
    except LeakError as leak:
        print(leak)
        return 3
    except (ValueError, OSError) as error:
        print("Error:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 1
    except MemoryError:
        print("Error: The table does not fit in memory. Give a part of it.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tabpfgen", description="Synthetic table rows from a frozen TabPFN.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    balance = commands.add_parser("balance", help="add rows until the classes are of equal size")
    balance.add_argument("--target", required=True, metavar="COLUMN", help="the column of classes")
    balance.add_argument(
        "--strategy",
        default="auto",
        help="auto, minority, a minority-to-majority ratio, or final counts as in yes=500,no=800 "
        "or, for ranges of a quantity, ..10=200,90..=200",
    )
    balance.add_argument(
        "--target-type",
        choices=["auto", "classes", "continuous"],
        default="auto",
        help="classes: balance even what looks like a quantity, or like one class spelled two ways",
    )

    augment = commands.add_parser("augment", help="add rows in the table's own class shares")
    augment.add_argument(
        "--ratio", type=float, help="synthetic rows per real row (default: more for small tables)"
    )

    replace = commands.add_parser("replace", help="make a synthetic table that gives no row away")
    replace.add_argument("--rows", type=int, metavar="N", help="default: as many as the input has")
    replace.add_argument(
        "--min-count",
        type=int,
        default=5,
        metavar="N",
        help="withhold categories and extreme values that fewer rows hold (default: 5)",
    )
    replace.add_argument(
        "--smoothing", type=float, default=1, metavar="S", help="1 to 32; more leaks less"
    )
    replace.add_argument(
        "--report", type=Path, metavar="FILE", help="hold rows back, and audit the output in HTML"
    )
    replace.add_argument(
        "--holdout-share", type=float, metavar="SHARE", help="of the people, for the report"
    )

    replace.add_argument(
        "--key",
        action="append",
        default=[],
        dest="keys",
        metavar="A.X=B.Y",
        help="a foreign key, as in visits.patient_id=patients.id; name all (default: found)",
    )
    replace.add_argument(
        "--public",
        action="append",
        default=[],
        metavar="TABLE",
        help="a look-up table to copy as it is; may be repeated",
    )
    replace.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="a CSV, TSV, Parquet or xlsx file; several files, or sheets, are related tables",
    )

    summarize = commands.add_parser("summarize", help="make a few rows that stand in for many")
    summarize.add_argument("--rows", type=int, default=1000, metavar="N", help="default: 1000")
    summarize.add_argument(
        "--features", type=int, metavar="D", help="keep the D columns that say most of the target"
    )

    impute = commands.add_parser("impute", help="fill missing cells")
    impute.add_argument(
        "--target", metavar="COLUMN", help="a column to predict later: neither used nor filled"
    )
    impute.add_argument(
        "--draws", type=int, metavar="N", help="write N copies with random draws, not best guesses"
    )
    impute.add_argument(
        "--marker", default="draw", metavar="NAME", help="the column that numbers those copies"
    )

    evaluate = commands.add_parser(
        "evaluate", help="measure any synthetic table against a real one"
    )
    evaluate.add_argument("input", type=Path, metavar="REAL", help="the rows the generator saw")
    evaluate.add_argument("synthetic", type=Path, metavar="SYNTHETIC")
    evaluate.add_argument(
        "--holdout", type=Path, metavar="FILE", help="real rows it never saw, which privacy needs"
    )
    for command in (replace, evaluate):
        command.add_argument(
            "--person",
            default="auto",
            metavar="COLUMN",
            help="whose row it is: a column, several as in A,B, or none (default: found)",
        )
        command.add_argument(
            "--order-by",
            action="append",
            default=[],
            metavar="COLUMN",
            help="what orders a person's rows, or none; also TABLE.COLUMN (default: found)",
        )
    evaluate.add_argument(
        "-o",
        "--output",
        "--report",
        type=Path,
        dest="report",
        metavar="FILE",
        help="an HTML report",
    )

    for command in (replace, evaluate):
        command.add_argument("--sensitive", metavar="COLUMN", help="test whether it can be guessed")
    for command in (augment, replace, summarize, evaluate):
        command.add_argument("--target", metavar="COLUMN", help="the column to predict, if any")
        command.add_argument(
            "--target-type", choices=["auto", "classes", "continuous"], default="auto"
        )
    for command in (balance, augment):
        command.add_argument(
            "--marker", default="synthetic", metavar="NAME", help="the column that marks new rows"
        )
    for command in (balance, augment, replace):
        _add_constraints(command)
    for command in (balance, augment, summarize, impute):
        command.add_argument(
            "input", type=Path, metavar="INPUT", help="a CSV, TSV, Parquet or xlsx file"
        )
    for command in (balance, augment, replace, summarize, impute):
        _add_output_options(command)
    for command in (balance, augment, replace, summarize, impute, evaluate):
        _add_shared_options(command)

    commands.add_parser("demo", help="balance a real table, and compare the result with SMOTE's")
    return parser


def _delimiter(text: str) -> str:
    mark = "\t" if text in ("tab", "\\t") else text
    if len(mark) != 1 or mark in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"give one character other than a quote, or tab; got {text!r}"
        )
    return mark


def _row(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a row's number, or 0; got {text!r}")
    return int(text)


def _add_constraints(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--constraint",
        action="append",
        default=[],
        dest="constraints",
        metavar="RULE",
        help="for every new row, as in 'age>=18', 'start<=end' or 'total=net+tax'; may be repeated",
    )
    command.add_argument(
        "--together",
        action="append",
        default=[],
        metavar="A,B",
        help="columns that keep to the real rows' combinations; may be repeated",
    )


def _add_output_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="the file to write, or a folder for several",
    )
    add(
        "--no-rules",
        action="store_const",
        const=None,
        default="auto",
        dest="rules",
        help="do not look for the table's own rules, such as totals",
    )
    add("--model", default="builtin", help="builtin, a version such as v2, or a checkpoint's path")
    add("--device", default="auto", help="auto, cpu, cuda or mps")


def _add_shared_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--seed", type=int, metavar="N", help="makes the result repeatable")
    add("--force", action="store_true", help="replace output files that exist")
    add(
        "--type",
        action="append",
        default=[],
        dest="types",
        metavar="COLUMN=TYPE",
        help="read a column as numeric, categorical or id; may be repeated",
    )
    add("--encoding", default="utf-8", help="of the input and the output (default: utf-8)")
    add("--delimiter", type=_delimiter, metavar="MARK", help="a character, or tab (default: found)")
    add(
        "--header",
        type=_row,
        metavar="ROW",
        help="the row of names, or 0 for none (default: found)",
    )
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where the file is unclear")
    add("--dates", choices=["day-first", "month-first"], help="where the file is unclear")
