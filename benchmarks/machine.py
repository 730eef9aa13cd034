"""What a run was made with, kept in `run.json` so that a resumed run cannot mix two of them."""

import json
import platform
import zlib
from importlib.metadata import distributions
from pathlib import Path

import joblib

from benchmarks.run import Run
from tabpfgen.model._tabpfn import load_model

_PACKAGES = (
    *("tabpfgen", "tabpfn", "torch", "pandas", "scikit-learn", "xgboost"),
    *("imbalanced-learn", "sdv", "ctgan", "arfpy", "py-synthpop"),
)
_MUST_MATCH = ("TabPFN checkpoint", "Table")


def record(run: Run) -> None:
    """Write the run's description, or check it against the one that its folder holds."""
    path, now = run.folder / "run.json", _describe(run)
    before = json.loads(path.read_text("utf-8")) if path.exists() else now
    for key in _MUST_MATCH:
        if before.get(key) != now.get(key):
            raise ValueError(
                f"{run.folder} holds results for {key} {before.get(key)!r}, not {now.get(key)!r}. "
                "Name another folder with --output."
            )
    run.folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(now, indent=2) + "\n", encoding="utf-8")


def _describe(run: Run) -> dict[str, str]:
    # Of a package that is on the path twice, the first is the one in use.
    versions = {found.name.lower(): found.version for found in reversed(list(distributions()))}
    device = load_model(run.model).device.type
    return {
        "TabPFN checkpoint": run.model,
        **({"Table": f"{_checksum(run.own[0])}, target {run.own[1]}"} if run.own else {}),
        "Hardware": f"{joblib.cpu_count()} cores of {_processor()}; TabPFN on the {device}",
        "Software": f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {versions[name]}" for name in _PACKAGES if name in versions),
    }


def _checksum(path: Path) -> str:
    return f"{path.name} (checksum {zlib.crc32(path.read_bytes()):08x})"


def _processor() -> str:
    if platform.system() != "Linux":
        return platform.processor()
    text = Path("/proc/cpuinfo").read_text().partition("model name")[2]
    return text.partition("\n")[0].strip("\t: ") or platform.machine()
