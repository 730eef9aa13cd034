"""All contact with the internals of the `tabpfn` package."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from tabpfn import model_loading
from tabpfn.architectures import ARCHITECTURES
from tabpfn.architectures.interface import PerformanceOptions
from tabpfn.checkpoint import save_as_safetensors
from tabpfn.constants import ModelVersion
from tabpfn.errors import is_oom_error
from tabpfn.preprocessing.torch.torch_soft_clip_outliers import TorchSoftClipOutliers
from tabpfn.utils import infer_devices
from torch import Tensor, nn

from tabpfgen.model import Task, builtin_checkpoint

__all__ = ["Model", "is_oom_error", "load_model", "locate"]

VERSIONS = ("v2", "v2.5", "v2.6", "v3", "v3.5")


@dataclass(frozen=True)
class Model:
    """A frozen network, with the limits and the inference settings of its checkpoint.

    A classifier's outputs are logits, one for each class. A regressor has a `distribution` over
    buckets, and its one output is the mean of that, in the units of the context's targets.
    """

    network: nn.Module
    device: torch.device
    max_rows: int
    max_columns: int
    max_classes: int
    temperature: float
    outlier_std: float | None
    distribution: Any = None

    def encode(self, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
        """Read a context once, and return the function from query rows to their outputs.

        Gradients reach the query rows, but not the context.
        """
        outputs = self.encode_batch(x[:, None], y[:, None])
        return lambda queries: outputs(queries[:, None])[:, 0]

    def encode_batch(self, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
        """Do as `encode` for many contexts of one shape, which lie along the second axis."""
        clip, (run, read) = self._clipper(x), self._given(y.to(x.dtype))
        with torch.no_grad():
            _, cache = run(clip(torch.cat([x, x[:1]])), return_kv_cache=True)
        return lambda queries: read(run(clip(queries), kv_cache=cache, x_is_test_only=True))

    def outputs(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Return the queries' outputs from one full pass, with gradients to the context too."""
        run, read = self._given(y[:, None].to(x.dtype))
        return read(run(self._clipper(x)(torch.cat([x, queries]))[:, None]))[:, 0]

    def put(self, array: NDArray[Any]) -> Tensor:
        """Move an array to the model's device, as float32 or as int64."""
        dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    @contextmanager
    def own_modes(self) -> Iterator[None]:
        """Turn gradients on and autocast off, whatever modes the caller has set."""
        with torch.inference_mode(False), torch.autocast(self.device.type, enabled=False):
            yield

    def _given(self, y: Tensor) -> tuple[Callable[..., Any], Callable[[Tensor], Tensor]]:
        """Return the network's pass with these targets, and how to read what it returns."""
        if self.distribution is None:
            task_type, width = "multiclass", int(y.max()) + 1
        else:
            centre, spread = y.mean(0), y.std(0, correction=0).clamp(min=1e-20)
            task_type, y = "regression", (y - centre) / spread

        def run(rows: Tensor, **cache: Any) -> Any:
            # Some architectures default to chunked passes in place, which autograd rejects.
            options = PerformanceOptions()
            return self.network(rows, y, task_type=task_type, performance_options=options, **cache)

        def read(out: Tensor) -> Tensor:
            logits = out / self.temperature
            if self.distribution is None:
                return logits[..., :width]
            return (centre + spread * self.distribution.mean(logits))[..., None]

        return run, read

    def _clipper(self, context: Tensor) -> Callable[[Tensor], Tensor]:
        if self.outlier_std is None:
            return lambda rows: rows
        clipper = TorchSoftClipOutliers(self.outlier_std)
        bounds = clipper.fit(context.detach())
        return lambda rows: clipper.transform(rows, bounds)


def load_model(
    model: str | os.PathLike[str], device: str | torch.device = "auto", task: Task = "classifier"
) -> Model:
    """Load "builtin", one of Prior Labs' versions, or a checkpoint file. Loads are shared."""
    chosen = _choose_device(device)
    path = locate(model, task).resolve()
    return _load(path, path.stat().st_mtime_ns, chosen, task)


def _choose_device(device: str | torch.device) -> torch.device:
    try:
        chosen: torch.device = infer_devices(device)[0]
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"device={device!r} cannot be used here ({reason}). Use 'auto' or 'cpu'."
        ) from error
    return chosen


def locate(model: str | os.PathLike[str], task: Task = "classifier") -> Path:
    """Return a checkpoint's file, after downloading it if it is one of Prior Labs'.

    A path names a classifier, which the built-in regressor then stands beside.
    """
    if model == "builtin":
        return builtin_checkpoint(task)
    if model not in VERSIONS:
        if not Path(model).is_file():
            raise ValueError(
                f"model={str(model)!r} is not a checkpoint file, 'builtin' or one of {VERSIONS}."
            )
        return Path(model) if task == "classifier" else builtin_checkpoint(task)
    version: Any = model
    (path,), *_ = model_loading.resolve_model_path(None, task, version)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        outcome = model_loading.download_model(
            path, version=ModelVersion(version), which=task, model_name=path.name
        )
        if outcome != "ok":
            raise ValueError(
                f"Prior Labs' {model} weights could not be downloaded: {outcome[0]}\n"
                f"Versions after v2 need a Prior Labs login. Copy the checkpoint to {path}, "
                "pass its path as the model, or use model='builtin', which needs no download."
            ) from outcome[0]
    return Path(path)


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _load(path: Path, _modified: int, device: torch.device, task: Task) -> Model:
    # Building a network draws from torch's global generator.
    with torch.random.fork_rng(devices=[]):
        try:
            network, criterion, config, inference = model_loading.load_model(
                path=path, estimator_type=task
            )
        except Exception as error:  # Each format and architecture fails in its own way.
            raise ValueError(f"{path} is not a TabPFN {task} checkpoint: {error}") from error
    per_estimator = (step.max_features_per_estimator for step in inference.PREPROCESS_TRANSFORMS)
    return Model(
        network=network.to(device, torch.float32).requires_grad_(False),
        device=device,
        max_rows=inference.MAX_NUMBER_OF_SAMPLES,
        max_columns=min(inference.MAX_NUMBER_OF_FEATURES, *per_estimator),
        max_classes=min(inference.MAX_NUMBER_OF_CLASSES, config.max_num_classes),
        temperature=inference.SOFTMAX_TEMPERATURE,
        outlier_std=inference.get_resolved_outlier_removal_std(task),
        distribution=criterion.to(device) if task == "regressor" else None,
    )


def build_network(architecture: str, config: dict[str, Any]) -> Any:
    """Build an untrained network of one of `tabpfn`'s architectures."""
    module = ARCHITECTURES[architecture]
    return module.get_architecture(module.parse_config(config)[0])


def save_checkpoint(
    path: Path,
    network: nn.Module,
    architecture: str,
    config: dict[str, Any],
    inference_config: dict[str, Any],
) -> None:
    """Write a file that `tabpfn`'s estimators load as their `model_path`."""
    checkpoint = {
        "state_dict": network.state_dict(),
        "architecture_name": architecture,
        "config": config,
        "inference_config": inference_config,
    }
    save_as_safetensors(checkpoint, path)
