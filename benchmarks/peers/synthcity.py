"""The paper's other generators, run in an environment that has `synthcity`.

Its pins clash with this project's, and need an older Python, so uv makes that environment and keeps
it. The module is both the caller and the program that is called.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.peers.pool import Draw, draw_pool

PLUGINS = {"TabDDPM": "ddpm", "normalizing flow": "nflow", "RTVAE": "rtvae"}
_ENVIRONMENT = (
    *("--no-project", "--isolated", "--python=3.12", "--with=synthcity==0.2.12"),
    *("--with=opacus==1.5.3", "--with=transformers<4.50", "--with=pandas<3"),
)


def pool(
    python: Path | None, method: str, frame: pd.DataFrame, wanted: pd.Series, seed: int
) -> tuple[pd.DataFrame, float]:
    """Return what `draw_pool` does, for a table of numbers with its classes last."""
    made = [sys.executable, "-m", "uv", "run", *_ENVIRONMENT, "python"]
    command = made if python is None else [str(python.absolute())]
    with TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "real.csv", index=False)
        request = json.dumps([PLUGINS[method], seed, list(wanted.items())])
        done = subprocess.run(
            [*command, "-m", __name__, request],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise ValueError(done.stderr.strip().rpartition("\n")[2])
        return pd.read_csv(folder / "pool.csv"), float((folder / "seconds").read_text())


def _serve(plugin: str, seed: int, wanted: list[tuple[int, int]]) -> None:
    from synthcity.plugins import Plugins
    from synthcity.plugins.core.dataloader import GenericDataLoader

    real = pd.read_csv("real.csv")
    options = {"is_classification": True} if plugin == "ddpm" else {}
    model = Plugins().get(plugin, random_state=seed, **options)

    def fit() -> Draw:
        model.fit(GenericDataLoader(real, target_column=real.columns[-1]))
        return lambda n_rows: model.generate(n_rows).dataframe()[real.columns]

    rows, seconds = draw_pool(fit, len(real), pd.Series(dict(wanted), dtype=int))
    rows.to_csv("pool.csv", index=False)
    Path("seconds").write_text(str(seconds))


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
