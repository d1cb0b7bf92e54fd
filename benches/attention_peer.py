"""PyTorch's side of the `attention` benchmark, which runs this file.

The arguments are the seconds that a graph should take, and how often to time it.
Each line of input is a case. Its answer is the seconds of the fastest back end,
and that one's name.
"""

import math
import statistics
import sys
import warnings
from collections.abc import Callable
from functools import partial

import torch  # type: ignore[import-not-found, unused-ignore]
from torch.nn.attention import SDPBackend, sdpa_kernel  # type: ignore[import-not-found, unused-ignore]

BACK_ENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def elapsed(work: Callable[[], object]) -> float:
    """The seconds of queued work, behind one run that is not timed."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def seconds(work: Callable[[], object], best: float) -> float:
    """The median time of `work` in a graph, unless one run is far behind `best`."""
    once = elapsed(work)
    if once > 1.3 * best + 1e-4:
        return once
    repeats = math.ceil(float(sys.argv[1]) / once)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(repeats):
            work()
    turns = range(int(sys.argv[2]))
    return statistics.median(elapsed(graph.replay) for _ in turns) / repeats


def fastest(line: str) -> tuple[float, str]:
    """Tries each back end that takes the case."""
    sequences, heads, key_heads, queries, keys, size, causal = map(int, line.split())
    random = partial(torch.randn, dtype=torch.bfloat16, device="cuda")
    work = partial(
        torch.nn.functional.scaled_dot_product_attention,
        random(sequences, heads, queries, size),
        random(sequences, key_heads, keys, size),
        random(sequences, key_heads, keys, size),
        is_causal=bool(causal),
        enable_gqa=key_heads < heads,
    )
    best = (math.inf, "none")
    for name, back_end in BACK_ENDS.items():
        try:
            with sdpa_kernel(back_end):
                best = min(best, (seconds(work, best[0]), name))
        except RuntimeError as error:
            if "No available kernel" not in str(error):
                raise
    return best


def main() -> None:
    """Answers each case."""
    warnings.simplefilter("ignore", UserWarning)
    for line in sys.stdin:
        print(*fastest(line), flush=True)


if __name__ == "__main__":
    main()
