"""A Rust kernel as a PyTorch operator, with a backward. It needs a GPU.

The operator runs on the caller's stream and never waits, so it works under torch.compile and in
CUDA graphs. Build rust_kernels as in_place.py says.
"""

import sys
import traceback
from collections.abc import Callable
from typing import Any

import rust_kernels
import torch
from torch import Tensor


def output_for(gate: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        torch._check(other.shape == gate.shape, lambda: "swiglu's inputs must have one shape")
    return gate.new_empty(gate.shape)


@torch.library.custom_op("rust::swiglu", mutates_args=(), device_types="cuda")
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    output = output_for(gate, up)
    rust_kernels.swiglu([gate.contiguous(), up.contiguous(), output])
    return output


@torch.library.custom_op("rust::swiglu_backward", mutates_args=(), device_types="cuda")
def swiglu_backward(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    outputs = output_for(gate, grad), output_for(gate, up)
    rust_kernels.swiglu_backward([grad.contiguous(), gate.contiguous(), up.contiguous(), *outputs])
    return outputs


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


swiglu.register_fake(lambda gate, up: output_for(gate, up))
swiglu_backward.register_fake(lambda grad, gate, up: (output_for(gate, grad), output_for(gate, up)))
swiglu.register_autograd(
    lambda ctx, grad: swiglu_backward(grad, *ctx.saved_tensors), setup_context=save_inputs
)

# That is the whole operator. The rest checks it against plain PyTorch.

Function = Callable[[Tensor, Tensor], Tensor]


def plain(gate: Tensor, up: Tensor) -> Tensor:
    return torch.nn.functional.silu(gate) * up


def inputs(rows: int = 300) -> list[Tensor]:
    return [torch.randn(rows, 257, device="cuda", requires_grad=True) for _ in range(2)]


def with_gradients(function: Function, gate: Tensor, up: Tensor) -> list[Tensor]:
    output = function(gate, up)
    return [output.detach(), *torch.autograd.grad(output.sin().sum(), (gate, up))]


def close(actual: Any, expected: Any) -> None:
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def compare(ours: Function, theirs: Function, gate: Tensor, up: Tensor) -> None:
    close(with_gradients(ours, gate, up), with_gradients(theirs, gate, up))


def raises(text: str, call: Callable[[], object]) -> None:
    try:
        call()
    except RuntimeError as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"nothing raised `{text}`")


def first_use_in_a_capture() -> None:
    """The kernel is loaded, and the stream is set up, with no warm-up."""
    gate, up = (x.detach() for x in inputs())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = swiglu(gate, up)
    graph.replay()
    close(output, plain(gate, up))


def gradients() -> None:
    for rows in (300, 1, 0):
        compare(swiglu, plain, *inputs(rows))
    compare(swiglu, plain, *(x.T[1::2] for x in inputs()))


def side_stream() -> None:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        gate, up = inputs()
        compare(swiglu, plain, gate * 2, up)
        torch.cuda._sleep(500_000_000)
        late = gate * 2
        ours = with_gradients(swiglu, late, up)
        assert not stream.query(), "the operator waited for its stream"
        close(ours, with_gradients(plain, late, up))


def opcheck() -> None:
    torch.library.opcheck(swiglu, tuple(inputs()))
    torch.library.opcheck(swiglu_backward, tuple(x.detach() for x in [*inputs(), inputs()[0]]))


def compiled(mode: str = "default") -> None:
    def around(function: Function) -> Function:
        return lambda gate, up: function(gate * 2, up.cos()) + gate

    torch.compiler.reset()
    ours = torch.compile(around(swiglu), fullgraph=True, mode=mode)
    for rows in [300] * 4 + [77] * 4:
        torch.compiler.cudagraph_mark_step_begin()
        compare(ours, around(plain), *inputs(rows))


def reduce_overhead() -> None:
    compiled("reduce-overhead")
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"], "no graph was used"


def graph_on_new_data() -> None:
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        with_gradients(swiglu, *inputs())
    gate, up = inputs()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        results = with_gradients(swiglu, gate, up)
    for _ in range(3):
        new = inputs()
        gate.detach().copy_(new[0].detach())
        up.detach().copy_(new[1].detach())
        graph.replay()
        close(results, with_gradients(plain, *new))


def no_leak() -> None:
    gate, up = inputs()
    before = torch.cuda.memory_allocated()
    for _ in range(1000):
        with_gradients(swiglu, gate * 2, up)
    assert torch.cuda.memory_allocated() <= before


def panics() -> None:
    """A panic is raised by the next call, or by `synchronize`, and the GPU stays usable."""
    gate, up = (x.detach() for x in inputs())
    too_short = [gate, up[:1], torch.empty_like(gate)]
    raises("one shape", lambda: swiglu(gate, up[:1]))
    rust_kernels.swiglu(too_short)
    torch.cuda.synchronize()
    raises("index out of bounds", lambda: swiglu(gate, up))
    close(swiglu(gate, up), plain(gate, up))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rust_kernels.swiglu(too_short)
    for _ in range(2):
        graph.replay()
        raises("index out of bounds", rust_kernels.synchronize)
    first_use_in_a_capture()


def passes(check: Callable[[], None]) -> bool:
    try:
        check()
        rust_kernels.synchronize()
    except Exception:  # noqa: BLE001
        print(f"FAILED {check.__name__}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"ok     {check.__name__}", flush=True)
    return True


if __name__ == "__main__":
    checks: list[Callable[[], None]] = [first_use_in_a_capture, gradients, side_stream, opcheck]
    checks += [compiled, reduce_overhead, graph_on_new_data, no_leak, panics]
    # Names on the command line select among them.
    chosen = [check for check in checks if check.__name__ in sys.argv[1:]] or checks
    results = [passes(check) for check in chosen]
    sys.exit(not all(results))
