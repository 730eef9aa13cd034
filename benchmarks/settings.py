"""Which tasks each setting runs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from benchmarks import tables
from benchmarks.downstream import THRESHOLD, WEIGHTS
from benchmarks.experiments import imputing, jobs, summaries, transfer, tuning
from benchmarks.experiments.tuning import AUGMENT, BALANCE
from benchmarks.methods import DEFAULT, PLAIN, PUBLISHED, REAL
from benchmarks.peers import generators, imputers, synthcity
from benchmarks.run import Run, Task
from tabpfgen.model._tabpfn import load_model

SETTINGS = ("tiny", "quick", "full")
SIZES = ("20", "50", "100", "200")
# The quick setting runs on these, the paper's tables of under 850 rows and 25 columns.
SMALLEST = tuple(n for n, e in tables.PAPER.items() if e.rows < 850 and e.features < 25)
SLOWEST = (*PUBLISHED, *synthcity.PLUGINS)
_FEW_ROWS = ("diabetes", "vehicle")
_TIMED = ("credit-approval", "adult")
_QUICK_PEERS = ("Gaussian copula", "sequential trees")
_ADDING_NOTHING = (REAL, WEIGHTS, THRESHOLD)
_SMOTE = "SMOTE"
# The made-up tables that are timed, and the shares of their rarer class.
_SHAPES = ("100 x 4", "100000 x 10", "1000000 x 10", "1000 x 100", "1000 x 1000")
_RARE_SHAPES = ("3000 x 30", "30000 x 30", "300000 x 30")
_SKETCH_SHAPES = ("100000 x 50", "1000000 x 50")
EVEN, RARE, HALF = "0.45", "0.002", "0.5"


def tasks(setting: str, run: Run, names: Sequence[str] | None = None) -> list[Task]:
    """Return a setting's tasks. With `names`, its quality experiments run on just those tables."""
    if names is not None:
        planned = _on_tables(run, names, setting)
    else:
        planned = {"tiny": _tiny(), "quick": _quick(), "full": _full(run)}[setting]
    return [fitted for task in planned if (fitted := _fit_to_table(run, task))]


def _tiny() -> Iterator[Task]:
    """Every experiment on quality, in seconds, on tables that need no download."""
    both, wine, cheap = ["wine", "breast-cancer"], ["wine"], (_SMOTE, DEFAULT)
    yield from _cross("balance", both, (REAL, WEIGHTS, *cheap), 1)
    yield from _cross("augment", wine, (REAL, *cheap), 1)
    yield from _cross("replace privacy reference", wine, cheap, 1)
    yield from _cross("small", wine, (REAL, DEFAULT), 2, SIZES[:1])
    yield from _cross("checkpoint", wine, [REAL], 1)
    yield from _cross("regressor", tables.QUANTITIES[-1:], [REAL], 1)
    yield from _cross("quantities", tables.QUANTITIES[-1:], [REAL], 1)
    yield from _cross("quantities", tables.QUANTITIES[-1:], [DEFAULT], 1, (AUGMENT, BALANCE))
    yield from _cross("impute", wine, (DEFAULT, imputers.NAMES[0]), 1, imputing.MECHANISMS)
    yield from _cross("summarize", both[1:], summaries.SUMMARIES[:2], 1)
    yield from _cross("grid", both[1:], summaries.GRID[:1], 1)
    yield from _cross("transfer", both[1:], transfer.METHODS, 1, transfer.SIZES[:1])


def _quick() -> Iterator[Task]:
    skewed = [name for name in SMALLEST if name in tables.IMBALANCED]
    ours = (_SMOTE, PLAIN, DEFAULT)
    yield from _cross("balance", skewed, (*_ADDING_NOTHING, *ours), 3)
    yield from _cross("augment", SMALLEST, (REAL, *ours), 3)
    yield from _cross("replace privacy", SMALLEST, (*ours, *_QUICK_PEERS), 3)
    yield from _cross("impute", SMALLEST, (DEFAULT, *imputers.NAMES[:3]), 1, imputing.MECHANISMS)


def _on_tables(run: Run, names: Sequence[str], setting: str) -> Iterator[Task]:
    peers = {"tiny": (), "quick": _QUICK_PEERS, "full": (*generators.NAMES, *SLOWEST)}[setting]
    makers, seeds = (_SMOTE, *peers, PLAIN, DEFAULT), 1 if setting == "tiny" else 3
    with_classes = [name for name in names if run.table(name).has_classes]
    yield from _cross("balance", with_classes, (*_ADDING_NOTHING, *makers), seeds)
    yield from _cross("augment", with_classes, (REAL, *makers), seeds)
    yield from _cross("replace", with_classes, makers, seeds)
    yield from _cross("privacy", names, makers, seeds)


def _full(run: Run) -> Iterator[Task]:
    ours, paper = (_SMOTE, PLAIN, DEFAULT), tables.PAPER
    oversamplers = (*_ADDING_NOTHING, "random oversampling", "ADASYN", *ours)
    others = [*tables.MIXED, *tables.REGRESSION]
    short = [name for name in tables.MIXED if tables.MIXED[name].rows < 1500]

    yield from _cross("balance", tables.IMBALANCED, (*oversamplers, *generators.NAMES), 3)
    yield from _cross("balance", tables.MIXED_IMBALANCED, oversamplers, 3)
    yield from _cross("augment", paper, [REAL], 3)
    yield from _cross("augment replace privacy", paper, (*ours, *generators.NAMES), 3)
    # These take minutes for each fit.
    every, two = "balance augment replace privacy", ("diabetes", "blood-transfusion-service-center")
    yield from _cross(every, two, PUBLISHED, 3)
    yield from _cross(every, two[:1], synthcity.PLUGINS, 1)
    yield from _cross("tuning", {**paper, **tables.SKEWED, **tables.MIXED}, [REAL], 3)
    yield from _cross("tuning", [*tables.IMBALANCED, *tables.MIXED], [REAL], 3, [tuning.SLOW])
    yield from _cross("tuning", [*paper, *tables.MIXED_BINARY], [DEFAULT], 3, [AUGMENT])
    skewed = [*tables.IMBALANCED, *tables.MIXED_BINARY]
    yield from _cross("tuning", skewed, (_SMOTE, DEFAULT), 3, [BALANCE])
    yield from _cross("quantities", tables.QUANTITIES, (REAL, tuning.WEIGHTS), 3)
    yield from _cross("quantities", tables.QUANTITIES, [DEFAULT], 3, (AUGMENT, BALANCE))
    yield from _cross("diffusion", tables.DIFFUSION, (PLAIN, DEFAULT), 1)
    yield from _cross("privacy", others, (PLAIN, DEFAULT), 3)
    yield from _cross("privacy", short, (_SMOTE, *generators.NAMES), 3)
    yield from _cross("reference", [*paper, *others], [DEFAULT], 3)
    yield from _cross("reference", paper, (_SMOTE, "sequential trees"), 3)
    yield from _cross("small", _FEW_ROWS, (REAL, _SMOTE, DEFAULT), 10, SIZES)
    yield from _cross("checkpoint", [*paper, *tables.MIXED, *tables.SKEWED], [REAL], 3)
    yield from _cross("regressor", tables.QUANTITIES, [REAL], 3)
    yield from _cross("summarize", tables.LARGE, summaries.SUMMARIES, 3)
    yield from _cross("grid", tables.LARGE, summaries.GRID, 1)
    everyone = (DEFAULT, *imputers.NAMES)
    yield from _cross("impute", [*paper, *tables.MIXED], everyone, 1, imputing.MECHANISMS)
    yield from _cross("transfer", transfer.TABLES, transfer.METHODS, 3, transfer.SIZES)
    yield from _timings(run)


def _timings(run: Run) -> Iterator[Task]:
    yield from _cross("peers", [*tables.PAPER, "adult"], ["TVAE and ARF"], 1)
    yield from _cross("published", ("diabetes", "vehicle", "pc4", "mfeat-karhunen"), [DEFAULT], 1)
    yield from _cross("commands", _TIMED, jobs.COMMANDS, 1)
    if load_model(run.model).device.type != "cpu":
        yield from _cross("devices", _TIMED, [DEFAULT], 1)
    others = ("reduce columns", "pseudo-features")
    yield from _cross("growth", _SHAPES, (*jobs.COMMANDS, *others), 1, [EVEN])
    yield from _cross("growth", _RARE_SHAPES, ["balance"], 1, [RARE])
    yield from _cross("growth", _SKETCH_SHAPES, jobs.SKETCHES, 1, [HALF])
    yield from _cross("growth", _SKETCH_SHAPES[:1], ["ClusterCentroids"], 1, [HALF])


def _cross(
    experiments: str,
    names: Iterable[str],
    methods: Iterable[str],
    seeds: int,
    cases: Iterable[str] = ("",),
) -> Iterator[Task]:
    return map(Task._make, product(experiments.split(), names, cases, range(seeds), methods))


def _fit_to_table(run: Run, task: Task) -> Task | None:
    """Put SMOTENC in SMOTE's place where there are categories, and drop what cannot apply."""
    if task.method not in (_SMOTE, "ADASYN"):
        return task
    table = run.table(task.table)
    if not table.has_classes:
        return None
    X = table.rows.iloc[:, :-1]
    if X.select_dtypes("number").shape == X.shape and X.notna().all(axis=None):
        return task
    return task._replace(method="SMOTENC") if task.method == _SMOTE else None
