"""CuPy's side of the `statistics` benchmark, which runs this file.

The arguments are the size, the short side, and then the rows to time. Each line
of output is a row's name and its median seconds. A row that fails is left out.
"""

import statistics
import sys
import traceback
from collections.abc import Callable
from functools import partial

import cupy as cp  # type: ignore[import-not-found, import-untyped, unused-ignore]

BATCHES = 5
BATCH_SECONDS = 0.005
# Work that takes longer than this is timed only once.
SLOW_SECONDS = 0.02
QUARTILES = [0.25, 0.5, 0.75]
GROUPS = 100
MANY_GROUPS = 100_000


def batch(work: Callable[[], object], repeats: int) -> float:
    """The seconds of one call in a batch, by events."""
    start, end = cp.cuda.Event(), cp.cuda.Event()
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return float(cp.cuda.get_elapsed_time(start, end)) / 1e3 / repeats


def seconds(work: Callable[[], object]) -> float:
    """The median seconds of `work`, after a call that compiles its kernels."""
    batch(work, 1)
    once = batch(work, 1)
    if once > SLOW_SECONDS:
        return once
    repeats = max(1, round(BATCH_SECONDS / once))
    return statistics.median(batch(work, repeats) for _ in range(BATCHES))


def sum_by_group(a: cp.ndarray, labels: cp.ndarray, groups: int, axis: int) -> object:
    """Adds in `float32`, which is CuPy's quickest way."""
    shape = list(a.shape)
    shape[axis] = groups
    sums = cp.zeros(shape, a.dtype)
    cp.add.at(sums, (slice(None),) * axis + (labels,), a)
    return sums


def rows(size: int, short: int) -> dict[str, Callable[[], object]]:
    """Each row's work, by its name in statistics.rs."""
    rng, side = cp.random.default_rng(0), 1 << (size.bit_length() - 1) // 2
    x = rng.random(size, cp.float32)
    works: dict[str, Callable[[], object]] = {}
    shapes = {"tall": (-1, short), "wide": (short, -1), "flat": (-1,)}
    if size % side == 0:
        shapes["square"] = (side, -1)
    for name, shape in shapes.items():
        a = x.reshape(shape)
        for axis in range(a.ndim):
            groups = min(GROUPS, a.shape[axis] // 2)
            labels = rng.integers(0, groups, a.shape[axis], cp.int32)
            # Without an axis, CuPy may take a quicker path.
            along = axis if a.ndim > 1 else None
            for function, work in {
                "cumsum": partial(cp.cumsum, a, along),
                "var": partial(cp.var, a, along),
                "sort": partial(cp.sort, a, axis),
                "argsort": partial(cp.argsort, a, axis),
                "median": partial(cp.median, a, along),
                "quantiles": partial(cp.quantile, a, QUARTILES, along),
                "sum_by_group": partial(sum_by_group, a, labels, groups, axis),
            }.items():
                works[f"{function}, {name}, axis {axis}"] = work
    for groups in [GROUPS, MANY_GROUPS]:
        labels = rng.integers(0, groups, size, cp.int32)
        for function, work in {
            "bincount": partial(cp.bincount, labels),
            "bincount_weighted": partial(cp.bincount, labels, x),
            "unique_counts": partial(cp.unique, labels, return_counts=True),
        }.items():
            works[f"{function}, {groups} labels"] = work
    return works


def main() -> None:
    """Prints the times."""
    works = rows(int(sys.argv[1]), int(sys.argv[2]))
    for name in sys.argv[3:]:
        try:
            print(name, seconds(works[name]))
        except Exception:  # noqa: BLE001
            traceback.print_exc(limit=1)


if __name__ == "__main__":
    main()
