"""The benchmark command: run what a folder's results still lack, and report on all of them."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import machine, running, settings
from benchmarks.report import page
from benchmarks.run import Run, Task

_ROOT = Path(__file__).parents[1]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        run, tasks = _plan(options)
        machine.record(run)
        running.complete(run, tasks, options.jobs)
    except (ValueError, OSError) as error:
        print("Error:", error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes the run.", file=sys.stderr)
        return 130
    print(
        page.write_report(run.folder), f"The results and this report are in {run.folder}.", sep="\n"
    )
    if options.publish:
        page.publish(run.folder, _ROOT)
    return 0


def _plan(options: argparse.Namespace) -> tuple[Run, list[Task]]:
    if (options.file is None) != (options.target is None):
        raise ValueError("--file and --target go together.")
    if options.publish and (options.setting != "full" or options.file or options.tables):
        raise ValueError("--publish is for the full setting, on its own tables.")
    own = None if options.file is None else (options.file, options.target)
    folder = options.output or Path("runs", options.file.name if own else options.setting)
    run = Run(folder, options.model, options.data_dir, own, options.synthcity_python)
    names = [options.file.name] if own else options.tables
    tasks = settings.tasks(options.setting, run, names)
    for field, wanted in {"experiment": options.experiments, "method": options.methods}.items():
        known = sorted({getattr(task, field) for task in tasks})
        if unknown := set(wanted or ()) - set(known):
            raise ValueError(f"This run has no {field} {unknown.pop()!r}. It has {known}.")
        tasks = [task for task in tasks if getattr(task, field) in (wanted or known)]
    return run, tasks


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("setting", choices=settings.SETTINGS, help="a minute, a few minutes, or hours")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--file", type=Path, help="compare the methods on your own table")
    source.add_argument("--tables", nargs="+", metavar="NAME", help="compare them on these tables")
    add("--target", metavar="COLUMN", help="of your own table")
    add("--data-dir", type=Path, metavar="FOLDER", help="of NAME.csv.gz files (default: OpenML)")
    add("--model", default="builtin", help="the checkpoint, for our methods and downstream")
    add("--experiments", nargs="+", metavar="NAME", help="run only these")
    add("--methods", nargs="+", metavar="NAME", help="run only these")
    add("--synthcity-python", type=Path, metavar="FILE", help="default: one that uv sets up")
    add("--jobs", type=int, default=-1, metavar="N", help="workers (default: one for each core)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="default: a folder in runs")
    add("--publish", action="store_true", help="rewrite the docs' tables and plots")
    return parser


if __name__ == "__main__":
    sys.exit(main())
