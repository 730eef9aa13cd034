"""One of `tabpfn`'s networks, as training starts and runs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tabpfn.architectures.interface import PerformanceOptions
from tabpfn.architectures.shared import attention_backends
from torch import Tensor, nn
from torch.fx.experimental import _config as shape_config
from torch.nn.attention import SDPBackend, sdpa_kernel

from pretraining.checkpoint import ARCHITECTURE
from tabpfgen.model._tabpfn import build_network

# Buckets are a fortieth of a standard deviation wide in the middle, and reach out to 13.
_BORDER_REACH = 3.3
# Past this many rows, the matrix of attention weights is too large to keep.
_PLAIN_ROWS = 1000
_WRITERS = ("out_projection.weight", ".mlp.2.weight", "x_embed.weight", "x_embed.bias")
_READERS = ("q_projection.weight", "k_projection.weight", "v_projection.weight", ".mlp.0.weight")
_VECTORS = ("embedding.weight", "inducing_vectors", "cls_tokens")
_NORMS = ("layernorm", "out_ln", "output_norm")


def new_network(config: dict[str, Any]) -> Any:
    """Build an untrained network. A regressor starts by predicting a Laplace distribution."""
    network = build_network(ARCHITECTURE, config)
    if network.task_type == "regression":
        borders, head = network.regression_borders, network.output_projection[-1]
        borders.copy_(torch.linspace(-_BORDER_REACH, _BORDER_REACH, len(borders)).sinh())
        nn.init.zeros_(head.weight)
        head.bias.data = borders.diff().log() - 1.4 * (borders[1:] + borders[:-1]).abs() / 2
    return network


@torch.no_grad()
def inherit(network: Any, source: Any) -> None:
    """Give an untrained network the function of a trained one, which may be smaller.

    Added layers, heads and channels start by writing nothing. A regressor takes a classifier's
    trunk, and reads a low quantity as it read one class and a high one as another.
    """
    old, new = source.state_dict(), network.state_dict()
    del old["regression_borders"]
    if (source.task_type, network.task_type) == ("multiclass", "regression"):
        old = {name: weight for name, weight in old.items() if "many_class" not in name}
        for encoder in ("col_y_encoder", "icl_y_encoder"):
            low, high = old.pop(f"{encoder}.embedding.weight")[:2]
            old[f"{encoder}.weight"] = (high - low)[:, None] / 2.5
            old[f"{encoder}.bias"] = (high + low) / 2
    # A row's channels are those of its few tokens, one token after another.
    cell = torch.arange(source.emsize)
    row = (torch.arange(0, network.icl_emsize, network.emsize)[:, None] + cell).flatten()
    for name, weight in old.items():
        if name not in new or any(
            a > b for a, b in zip(weight.shape, new[name].shape, strict=True)
        ):
            raise ValueError(f"The checkpoint's {name} does not fit into this network.")
        places, grown = [torch.arange(size) for size in weight.shape], new[name]
        channels = row if name.startswith(("icl", "output", "many_class")) else cell
        if name.endswith((*_WRITERS, "y_encoder.weight", "y_encoder.bias")):
            places[0] = channels
            grown.zero_()
        elif name.endswith(_VECTORS):
            places[1] = channels
            grown.zero_()
        elif name.endswith((*_READERS, "output_projection.0.weight")):
            places[1] = channels
        elif any(norm in name for norm in _NORMS):
            # Silent channels lower the root mean square that the norm divides by.
            places[0], weight = channels, weight * (len(weight) / len(grown)) ** 0.5
        grown[torch.meshgrid(*places, indexing="ij")] = weight


def predict(network: Any, x: Tensor, y: Tensor) -> Tensor:
    """Return what the network's own `forward` does, without ever waiting for the device.

    That one reads the highest label on the host, which a CUDA graph cannot record.
    """
    rows, *_ = network._stages_0_to_2(
        x,
        y,
        performance_options=PerformanceOptions(),
        return_inducing_hidden=False,
        kv_cache=None,
        x_is_test_only=False,
    )
    labels = nn.functional.pad(network._embed_icl_y(y.T), (0, 0, 0, len(x) - len(y)))
    rows = rows.flatten(2).float() + labels
    for block in network.icl_blocks:
        rows, _ = block(rows, len(y))
    rows = network.output_norm(rows)
    context, queries = rows[:, : len(y)], rows[:, len(y) :]
    if network.task_type == "regression":
        return network.output_projection(queries).transpose(0, 1)
    decoder = network.many_class_decoder
    return decoder(decoder.project_keys(context), queries, y.T, highest_target=network.n_out - 1)


def compile_layers(network: Any) -> None:
    """Compile each kind of layer once, with sizes left open so that shapes share kernels."""
    torch.compiler.config.recompile_limit = 32
    # Or else sizes that happen to be equal in one batch are compiled as one size.
    shape_config.use_duck_shape = False
    columns = *network.feature_distribution_embedder.layers, network.column_aggregator
    for layer in (*columns, *network.icl_blocks):
        layer.forward = torch.compile(layer.forward, dynamic=True)


class _TrainingAttention:
    name = "tabpfgen_training"

    def is_preferred(self, spec: attention_backends.AttentionSpec) -> bool:
        return spec.num_heads == spec.num_kv_heads

    def run(self, q: Tensor, k: Tensor, v: Tensor, **_: Any) -> Tensor:
        q, k, v = (t.transpose(1, 2).to(v.dtype) for t in (q, k, v))
        if q.is_cpu and min(q.shape[2], k.shape[2]) < _PLAIN_ROWS:
            return (((q * q.shape[-1] ** -0.5) @ k.mT).softmax(-1) @ v).transpose(1, 2)
        # The wide heads compare rows, in sequences long enough to fill FlashAttention's tiles.
        is_long = q.is_cpu or (q.shape[-1] >= 32 and v.dtype != torch.float32)
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION if is_long else SDPBackend.EFFICIENT_ATTENTION):
            return nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)


@contextmanager
def training_attention() -> Iterator[None]:
    """Compute attention in the ways that suit batches of ever-changing shapes.

    A CPU prefers plain products, as torch's fused kernel is slower in bfloat16. A GPU avoids
    cuDNN's kernel, which makes a plan for each new shape.
    """
    attention_backends.register_attention_backend(_TrainingAttention())
    try:
        yield
    finally:
        attention_backends.unregister_attention_backend(_TrainingAttention.name)
