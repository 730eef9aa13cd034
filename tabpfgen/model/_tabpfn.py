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
from tabpfn.architectures.shared import attention_backends
from tabpfn.checkpoint import save_as_safetensors
from tabpfn.constants import ModelVersion
from tabpfn.errors import is_oom_error
from tabpfn.preprocessing.torch.torch_soft_clip_outliers import TorchSoftClipOutliers
from tabpfn.utils import infer_devices
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from tabpfgen.model import builtin_checkpoint

__all__ = ["Model", "is_oom_error", "load_model", "locate"]

VERSIONS = ("v2", "v2.5", "v2.6", "v3", "v3.5")
# Some architectures default to chunked passes that write in place, which autograd rejects.
_OPTIONS: dict[str, Any] = {"task_type": "multiclass", "performance_options": PerformanceOptions()}


@dataclass(frozen=True)
class Model:
    """A frozen network, with the limits and the inference settings of its checkpoint."""

    network: nn.Module
    device: torch.device
    max_rows: int
    max_columns: int
    max_classes: int
    temperature: float
    outlier_std: float | None

    def encode(self, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
        """Read a context once, and return the function from query rows to their logits.

        Gradients reach the query rows, but not the context.
        """
        clip, labels, n_classes = self._clipper(x), y.to(x.dtype), int(y.max()) + 1
        with torch.no_grad():
            rows = clip(torch.cat([x, x[:1]]))[:, None]
            _, cache = self.network(rows, labels, return_kv_cache=True, **_OPTIONS)

        def logits(queries: Tensor) -> Tensor:
            rows = clip(queries)[:, None]
            out = self.network(rows, labels, kv_cache=cache, x_is_test_only=True, **_OPTIONS)
            return out[:, 0, :n_classes] / self.temperature

        return logits

    def logits(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Return the queries' logits from one full pass, with gradients to the context too."""
        rows = self._clipper(x)(torch.cat([x, queries]))[:, None]
        out = self.network(rows, y.to(x.dtype), **_OPTIONS)
        return out[:, 0, : int(y.max()) + 1] / self.temperature

    def put(self, array: NDArray[Any]) -> Tensor:
        """Move an array to the model's device, as float32 or as int64."""
        dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    @contextmanager
    def own_modes(self) -> Iterator[None]:
        """Turn gradients on and autocast off, whatever modes the caller has set."""
        with torch.inference_mode(False), torch.autocast(self.device.type, enabled=False):
            yield

    def _clipper(self, context: Tensor) -> Callable[[Tensor], Tensor]:
        if self.outlier_std is None:
            return lambda rows: rows
        clipper = TorchSoftClipOutliers(self.outlier_std)
        bounds = clipper.fit(context.detach())
        return lambda rows: clipper.transform(rows, bounds)


def load_model(model: str | os.PathLike[str], device: str | torch.device = "auto") -> Model:
    """Load "builtin", one of Prior Labs' versions, or a checkpoint file. Loads are shared."""
    chosen = _choose_device(device)
    path = locate(model).resolve()
    return _load(path, path.stat().st_mtime_ns, chosen)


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


def locate(model: str | os.PathLike[str]) -> Path:
    """Return a checkpoint's file, after downloading it if it is one of Prior Labs'."""
    if model == "builtin":
        return builtin_checkpoint()
    if model not in VERSIONS:
        if not Path(model).is_file():
            raise ValueError(
                f"model={str(model)!r} is not a checkpoint file, 'builtin' or one of {VERSIONS}."
            )
        return Path(model)
    version: Any = model
    (path,), *_ = model_loading.resolve_model_path(None, "classifier", version)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        outcome = model_loading.download_model(
            path, version=ModelVersion(version), which="classifier", model_name=path.name
        )
        if outcome != "ok":
            raise ValueError(
                f"Prior Labs' {model} weights could not be downloaded: {outcome[0]}\n"
                f"Versions after v2 need a Prior Labs login. Copy the checkpoint to {path}, "
                "pass its path as the model, or use model='builtin', which needs no download."
            ) from outcome[0]
    return Path(path)


@lru_cache(maxsize=2)
@torch.inference_mode(False)
def _load(path: Path, _modified: int, device: torch.device) -> Model:
    # Building a network draws from torch's global generator.
    with torch.random.fork_rng(devices=[]):
        try:
            network, _, config, inference = model_loading.load_model(
                path=path, estimator_type="classifier"
            )
        except Exception as error:  # Each format and architecture fails in its own way.
            raise ValueError(f"{path} is not a TabPFN classifier checkpoint: {error}") from error
    per_estimator = (step.max_features_per_estimator for step in inference.PREPROCESS_TRANSFORMS)
    return Model(
        network=network.to(device, torch.float32).requires_grad_(False),
        device=device,
        max_rows=inference.MAX_NUMBER_OF_SAMPLES,
        max_columns=min(inference.MAX_NUMBER_OF_FEATURES, *per_estimator),
        max_classes=min(inference.MAX_NUMBER_OF_CLASSES, config.max_num_classes),
        temperature=inference.SOFTMAX_TEMPERATURE,
        outlier_std=inference.get_resolved_outlier_removal_std("classifier"),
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
    """Write a file that `TabPFNClassifier(model_path=path)` loads."""
    checkpoint = {
        "state_dict": network.state_dict(),
        "architecture_name": architecture,
        "config": config,
        "inference_config": inference_config,
    }
    save_as_safetensors(checkpoint, path)


class _TrainingAttention:
    name = "tabpfgen_training"

    def is_preferred(self, spec: attention_backends.AttentionSpec) -> bool:
        # CUDA's kernels take under 65,536 sequences at once; tabpfn's own path splits more.
        fits = spec.device.type == "cpu" or (spec.batch_size or 0) < 2**16
        return fits and spec.num_heads == spec.num_kv_heads

    def run(self, q: Tensor, k: Tensor, v: Tensor, **_: Any) -> Tensor:
        q, k, v = (t.transpose(1, 2).to(v.dtype) for t in (q, k, v))
        if q.is_cpu:
            return (((q * q.shape[-1] ** -0.5) @ k.mT).softmax(-1) @ v).transpose(1, 2)
        return nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)


@contextmanager
def training_attention() -> Iterator[None]:
    """Compute attention in the ways that suit batches of ever-changing shapes.

    A CPU uses plain products, as torch's fused kernel is slower in bfloat16. A GPU keeps to the
    memory-efficient kernel: with tabpfn's choice, steps on new shapes take several times as long.
    """
    attention_backends.register_attention_backend(_TrainingAttention())
    try:
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            yield
    finally:
        attention_backends.unregister_attention_backend(_TrainingAttention.name)
