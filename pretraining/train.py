"""Train a small TabPFN on the prior: `python -m pretraining.train --output runs/first`.

Every step's tables depend on the seed and the step's number alone, so a run that is stopped and
started again with the same command ends with the same weights.
"""

import argparse
import time
from bisect import bisect
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from pretraining.mechanisms import log_uniform
from pretraining.prior import MAX_CLASSES, draw_table
from tabpfgen.model._tabpfn import build_network, save_checkpoint, use_matmul_attention

ARCHITECTURE = "tabpfn_v3"
CONFIG = {
    "max_num_classes": MAX_CLASSES,
    "embed_dim": 32,
    "dist_embed_num_blocks": 1,
    "dist_embed_num_heads": 2,
    "dist_embed_num_inducing_points": 16,
    "feat_agg_num_blocks": 2,
    "feat_agg_num_heads": 2,
    "feat_agg_num_cls_tokens": 4,
    "nlayers": 4,
    "icl_num_heads": 4,
    "decoder_head_dim": 32,
    "decoder_num_heads": 4,
    "decoder_use_softmax_scaling": True,
    "softmax_scaling_mlp_hidden_dim": 16,
}
# Without settings of its own a checkpoint gets v2.5's, with a fingerprint column and SVD features
# that this one has never seen.
INFERENCE_CONFIG = {
    "PREPROCESS_TRANSFORMS": [
        {
            "name": "squashing_scaler_default",
            "categorical_name": "numeric",
            "max_features_per_estimator": 100,
        }
    ],
    "FINGERPRINT_FEATURE": False,
    "SOFTMAX_TEMPERATURE": 1.0,
    "MAX_NUMBER_OF_CLASSES": MAX_CLASSES,
    # The stock classifier shares a wider table's columns among its estimators.
    "MAX_NUMBER_OF_FEATURES": 1000,
    "MAX_NUMBER_OF_SAMPLES": 5000,
    "MAX_CPU_SAMPLES": 5000,
}
LEARNING_RATE = 2e-3
# Few distinct shapes, because the CPU backend generates its bfloat16 kernels anew for each one.
ROWS = (64, 96, 128, 192, 256, 384, 512, 768, 1280)
COLUMNS = (2, 3, 4, 6, 9, 13, 18, 25, 36, 52, 80)
# A row costs about as much in the layers that compare rows as 20 of its cells do before them.
ROW_COST = 20
BATCH_COST = 45_000
BATCHES_PER_STEP = 2
SAVE_EVERY = 100


def draw_batch(rng: np.random.Generator, progress: float) -> tuple[Tensor, Tensor, int]:
    """Draw tables of one shape, and their context's length. Shapes grow as training goes on."""
    rows, columns = log_uniform(rng, 64, 190 * 9**progress), log_uniform(rng, 2.6, 14 * 8**progress)
    n_rows, n_columns = ROWS[bisect(ROWS, rows) - 1], COLUMNS[bisect(COLUMNS, columns) - 1]
    n_tables = max(2, round(BATCH_COST / (n_rows * (n_columns + ROW_COST))))
    xs, ys = zip(*(draw_table(rng, n_rows, n_columns) for _ in range(n_tables)), strict=True)
    x = torch.from_numpy(np.stack(xs, axis=1)).float()
    return x, torch.from_numpy(np.stack(ys, axis=1)), n_rows * int(rng.integers(2, 4)) // 4


def batch_loss(network: nn.Module, x: Tensor, y: Tensor, n_context: int) -> Tensor:
    """Cross-entropy of the query rows whose class occurs in their context."""
    context, queries = y[:n_context], y[n_context:]
    log_p = network(x, context.float()).float().log_softmax(-1)
    seen = nn.functional.one_hot(context, MAX_CLASSES).any(0).gather(1, queries.T).T
    return -(log_p.gather(2, queries[..., None])[..., 0] * seen).mean()


def make_optimizers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Give the hidden matrices to Muon, and everything else to AdamW."""
    matrices = {m.weight for m in network.modules() if isinstance(m, nn.Linear)}
    hidden, rest = list[nn.Parameter](), list[nn.Parameter]()
    for weight in network.parameters():
        if weight.requires_grad:
            (hidden if weight in matrices and min(weight.shape) >= 32 else rest).append(weight)
    return [
        torch.optim.Muon(hidden, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]


def train(
    output: Path,
    *,
    steps: int,
    stop_at: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    bf16: bool = True,
    compiled: bool = True,
) -> None:
    """Train, or resume the run in the output folder."""
    torch.manual_seed(seed)
    network = build_network(ARCHITECTURE, CONFIG).to(device).train()
    optimizers = make_optimizers(network)
    output.mkdir(parents=True, exist_ok=True)
    state_path, recipe, done = output / "state.pt", {"steps": steps, "seed": seed}, 0
    if state_path.exists():
        state = torch.load(state_path, map_location=device)
        if state["recipe"] != recipe:
            raise ValueError(f"{output} holds a run with {state['recipe']}.")
        network.load_state_dict(state["network"])
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        done = state["step"]
    if compiled:
        torch.compiler.config.recompile_limit = 32
        stages = ("feature_distribution_embedder", "column_aggregator", "many_class_decoder")
        for stage in (*map(network.get_submodule, stages), *network.icl_blocks.children()):
            stage.compile()

    last, losses, n_tables, start = min(stop_at or steps, steps), [], 0, time.perf_counter()
    with use_matmul_attention(), threadpool_limits(1, "blas"):
        for step in range(done + 1, last + 1):
            rng, progress = np.random.default_rng([seed, step]), step / steps
            for _ in range(BATCHES_PER_STEP):
                x, y, n_context = draw_batch(rng, progress)
                with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=bf16):
                    loss = batch_loss(network, x.to(device), y.to(device), n_context)
                (loss / BATCHES_PER_STEP).backward()
                losses.append(loss.item())
                n_tables += x.shape[1]
            nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
            for optimizer in optimizers:
                rate = LEARNING_RATE * min(1, step / 100, 2 * (1 - progress) + 0.01)
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
                optimizer.zero_grad()
            if step % SAVE_EVERY == 0 or step == last:
                state = {
                    "recipe": recipe,
                    "step": step,
                    "network": network.state_dict(),
                    "optimizers": [optimizer.state_dict() for optimizer in optimizers],
                }
                torch.save(state, output / "state.tmp")
                (output / "state.tmp").replace(state_path)
                path = output / "tabpfgen-v3.safetensors"
                save_checkpoint(path, network, ARCHITECTURE, CONFIG, INFERENCE_CONFIG)
                seconds = time.perf_counter() - start
                print(
                    f"step {step}: loss {np.mean(losses):.4f}, {n_tables} tables, {seconds:.0f} s",
                    flush=True,
                )
                losses.clear()


def main() -> None:
    """Train with the options of the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, required=True, help="folder for the run's state and checkpoint")
    add("--steps", type=int, default=22_000, help="length of the whole run")
    add("--stop-at", type=int, help="pause after this step")
    add("--seed", type=int, default=0)
    add("--device", default="cpu")
    add("--fp32", dest="bf16", action="store_false", help="for processors without bfloat16")
    add("--eager", dest="compiled", action="store_false", help="for machines without a compiler")
    train(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
