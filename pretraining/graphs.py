"""CUDA graphs. A small network's kernels are so brief that launching them takes longer."""

from collections.abc import Callable

import torch

from pretraining.batches import Batch


class Replayed:
    """Records the kernels that `work` launches on each shape of batch, and then replays them.

    `work` must leave its results in tensors that outlive it, as the graphs share their memory.
    """

    def __init__(self, work: Callable[[Batch], None], device: torch.device) -> None:
        self.work, self.device = work, device
        self.stream, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self.graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Batch]] = {}

    def __call__(self, batch: Batch) -> None:
        """Do the work on a batch that is still on the host."""
        if (key := tuple(tensor.shape for tensor in batch)) in self.graphs:
            graph, inputs = self.graphs[key]
            for kept, tensor in zip(inputs, batch, strict=True):
                kept.copy_(tensor, non_blocking=True)
            graph.replay()
            return
        graph, inputs = torch.cuda.CUDAGraph(), Batch(*(tensor.to(self.device) for tensor in batch))
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            # The first run compiles what it needs. Recording runs nothing.
            self.work(inputs)
            # Another thread may be pinning the next batches meanwhile.
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            self.work(inputs)
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(self.stream)
        self.graphs[key] = graph, inputs
