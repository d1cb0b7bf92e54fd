"""Runs a Rust kernel in place on a PyTorch tensor and on a CuPy array. It needs a GPU.

cargo build --release --example rust_kernels --features python
cp target/release/examples/librust_kernels.so rust_kernels.abi3.so
PYTHONPATH=. python3 examples/interop/in_place.py
"""

import cupy
import rust_kernels
import torch

LEN = 1 << 20

tensor = torch.ones(LEN, device="cuda")
array = cupy.arange(LEN, dtype=cupy.float32)
addresses = (tensor.data_ptr(), array.data.ptr)

rust_kernels.saxpy(2.0, array, tensor)  # tensor += 2 * array
rust_kernels.saxpy(-1.0, tensor, array)  # array -= tensor

numbers = rust_kernels.arange(LEN)
assert torch.equal(tensor, 2 * torch.from_dlpack(numbers) + 1)
assert cupy.array_equal(array, -cupy.asarray(numbers) - 1)
assert addresses == (tensor.data_ptr(), array.data.ptr)
print(f"PyTorch has {tensor[:3].tolist()} and CuPy has {array[:3].tolist()}, with no copy")

try:
    rust_kernels.saxpy(2.0, array, tensor.double())
except TypeError as error:
    print(f"A wrong argument says why: {error}")
