"""The cost of one launch in Numba and CuPy, measured as the `host` benchmark measures ours."""

import importlib
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import cupy as cp  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]

# Numba's CUDA target still uses this name, which NumPy has removed.
vars(np)["row_stack"] = np.vstack
cuda = importlib.import_module("numba.cuda")

LENGTH = 256
BATCHES = 11
REPEATS = 1000

SOURCE = """
extern "C" __global__ void accumulate(const unsigned* x, unsigned* y, unsigned len) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) y[i] += x[i];
}
"""


def accumulate(x: Any, y: Any) -> None:
    """Numba's kernel."""
    i = cuda.grid(1)
    if i < y.size:
        y[i] += x[i]


def report(
    name: str, launch: Callable[[], object], result: Callable[[], Any], data: Any
) -> None:
    """Prints the median cost of `launch`, which adds `data` to `result` once."""
    samples = []
    for _ in range(BATCHES + 1):
        start = time.perf_counter()
        for _ in range(REPEATS):
            launch()
        cp.cuda.runtime.deviceSynchronize()
        samples.append((time.perf_counter() - start) * 1e6 / REPEATS)
    if not np.array_equal(result(), data * np.uint32((BATCHES + 1) * REPEATS)):
        raise SystemExit(f"{name} gave the wrong sums")
    print(f"| {name} | {statistics.median(samples[1:]):.2f} |")


def main() -> None:
    """Prints the table."""
    warnings.filterwarnings("ignore", message=".*Grid size.*")
    data = np.random.default_rng(0).integers(0, 2**32, LENGTH, dtype=np.uint32)
    card = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{card}: median microseconds for a launch with two buffers\n")
    print("| Peer | Time |\n|---|---|")

    x, y, z = cp.asarray(data), cp.zeros(LENGTH, "u4"), cp.zeros(LENGTH, "u4")
    raw, arguments = cp.RawKernel(SOURCE, "accumulate"), (x, y, np.uint32(LENGTH))
    report("CuPy `RawKernel`", lambda: raw((1,), (LENGTH,), arguments), y.get, data)
    elementwise = cp.ElementwiseKernel(
        "uint32 x", "uint32 y", "y += x", "accumulate_each"
    )
    report("CuPy `ElementwiseKernel`", lambda: elementwise(x, z), z.get, data)

    a, b = cuda.to_device(data), cuda.to_device(np.zeros_like(data))
    configured = cuda.jit(accumulate)[1, LENGTH]
    report("Numba", lambda: configured(a, b), b.copy_to_host, data)


if __name__ == "__main__":
    main()
