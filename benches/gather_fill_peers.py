"""PyTorch's side of the `gather_fill` benchmark, which runs this file.

The arguments are the powers of two to time. Each line of output is a row's name,
its median seconds and the checksum of its result, with tabs between them.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch  # type: ignore[import-not-found, unused-ignore]

BATCHES = 7
REPEATS = 10


def seconds(work: Callable[[], object]) -> float:
    """Times queued work with events, after a batch to warm up."""
    samples = []
    for _ in range(BATCHES + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(REPEATS):
            work()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 1e3 / REPEATS)
    return float(statistics.median(samples[1:]))


def shuffled(positions: torch.Tensor) -> torch.Tensor:
    """The permutation that `shuffled` gives in gather_fill.rs."""
    mask, x = len(positions) - 1, positions
    for _ in range(3):
        x = (x * 0x2C1B_3C6D + 1) & mask
        x ^= x >> 11
    return x


def copies(bits: int) -> None:
    """Times gathers and scatters, each by the fastest of PyTorch's forms."""
    positions = torch.arange(1 << bits, device="cuda")
    permutation = shuffled(positions)
    x = permutation.int()
    y = torch.empty_like(x)
    for order, indices in [("random", permutation), ("consecutive", positions)]:
        forms: dict[str, list[Callable[[], object]]] = {
            "gather": [
                partial(torch.index_select, x, 0, indices, out=y),
                partial(torch.gather, x, 0, indices, out=y),
                partial(torch.take, x, indices, out=y),
            ],
            "scatter": [
                partial(y.index_copy_, 0, indices, x),
                partial(y.scatter_, 0, indices, x),
            ],
        }
        for name, works in forms.items():
            y.zero_()
            best = min(map(seconds, works))
            checksum = int((y * (positions % 101)).sum())
            print(f"2^{bits} {name}, {order}", best, checksum, sep="\t")


def fills(bits: int) -> None:
    """Times random fills, which have no checksum."""
    for name, dtype in [("f16", torch.float16), ("bf16", torch.bfloat16)]:
        x = torch.empty(1 << bits, dtype=dtype, device="cuda")
        print(f"2^{bits} uniform `{name}`", seconds(x.uniform_), 0, sep="\t")
        print(f"2^{bits} normal `{name}`", seconds(x.normal_), 0, sep="\t")


def main() -> None:
    """Prints the times."""
    for bits in map(int, sys.argv[1:]):
        copies(bits)
        fills(bits)


if __name__ == "__main__":
    main()
