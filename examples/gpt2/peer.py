"""GPT-2 in plain PyTorch, with a static cache and each decode step replayed as a CUDA graph.

`gpt2 --bench` runs this with its job as JSON, and reads the time and the last logits from stdout.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def read_checkpoint(path: str) -> dict[str, torch.Tensor]:
    """Reads a safetensors file of bf16, so that the benchmark needs nothing but PyTorch."""
    data = bytearray(Path(path).read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        first, end = entry["data_offsets"]
        flat = torch.frombuffer(data, dtype=torch.bfloat16, offset=start + first, count=(end - first) // 2)
        tensor = flat.view(entry["shape"]).to(torch.get_default_device())
        tensors[name] = tensor.t().contiguous() if ".c_" in name else tensor
    return tensors


class Decoder:
    """Keeps the cache, the position and the chosen token on the device."""

    def __init__(self, config: dict[str, Any], weights: dict[str, torch.Tensor]) -> None:
        self.config, self.weights = config, weights
        self.slots = torch.arange(config["n_positions"])
        shape = (config["n_layer"], 2, 1, config["n_head"], len(self.slots), 64)
        self.caches = torch.zeros(shape, dtype=torch.bfloat16)
        self.token = torch.zeros(1, dtype=torch.long)
        self.position = torch.zeros(1, dtype=torch.long)

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, gain.shape, gain, bias, self.config["layer_norm_epsilon"])

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        rows, embeddings = len(tokens), self.weights["wte.weight"]
        x = F.embedding(tokens, embeddings) + F.embedding(positions, self.weights["wpe.weight"])
        # An additive mask, made once: a boolean one would be converted in every layer.
        mask = torch.where(self.slots <= positions[:, None], 0.0, -torch.inf).to(x.dtype)[None, None]
        for i, cache in enumerate(self.caches):
            qkv = self.linear(f"h.{i}.attn.c_attn", self.norm(f"h.{i}.ln_1", x))
            qkv = qkv.view(1, rows, 3, -1, 64).permute(2, 0, 3, 1, 4)
            cache.index_copy_(3, positions, qkv[1:])
            mixed = F.scaled_dot_product_attention(qkv[0], cache[0], cache[1], attn_mask=mask)
            x = x + self.linear(f"h.{i}.attn.c_proj", mixed.transpose(1, 2).reshape(rows, -1))
            hidden = self.linear(f"h.{i}.mlp.c_fc", self.norm(f"h.{i}.ln_2", x))
            x = x + self.linear(f"h.{i}.mlp.c_proj", F.gelu(hidden, approximate="tanh"))
        return F.linear(self.norm("ln_f", x[-1:]), embeddings)

    def start(self, tokens: list[int]) -> None:
        """Caches all but the last token, which the next step takes."""
        self.forward(torch.tensor(tokens[:-1]), self.slots[: len(tokens) - 1])
        self.token.fill_(tokens[-1])
        self.position.fill_(len(tokens) - 1)

    def step(self) -> torch.Tensor:
        logits = self.forward(self.token, self.position)
        torch.argmax(logits, dim=1, out=self.token)
        self.position += 1
        return logits


def measure(decoder: Decoder, job: dict[str, Any], backend: SDPBackend) -> dict[str, Any]:
    """The median time of a step, and the logits that the graph gives after the job's tokens."""
    decoder.start(job["tokens"][: job["prompt"] + 1])
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with sdpa_kernel(backend):
        with torch.cuda.stream(stream):
            decoder.step()
        with torch.cuda.graph(graph, stream=stream):
            logits = decoder.step()
    graph.replay()
    times = []
    for _ in range(job["rounds"]):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(job["steps"]):
            graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / job["steps"])
    decoder.start(job["tokens"])
    graph.replay()
    return {"microseconds": statistics.median(times), "logits": logits[0].float().tolist()}


def main() -> None:
    job = json.loads(sys.argv[1])
    torch.cuda.set_device(job["gpu"])
    torch.set_default_device("cuda")
    decoder = Decoder(job["config"], read_checkpoint(job["weights"]))
    results = []
    # These are the back ends that take a mask. The fastest one counts.
    for backend in [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.CUDNN_ATTENTION]:
        try:
            results.append(measure(decoder, job, backend))
            print(f"PyTorch with {backend.name}: {results[-1]['microseconds']:.1f} us", file=sys.stderr)
        except RuntimeError as error:
            print(f"PyTorch with {backend.name} failed: {error}", file=sys.stderr)
    if not results:
        sys.exit("no attention back end ran")
    json.dump(min(results, key=lambda result: result["microseconds"]), sys.stdout)


if __name__ == "__main__":
    main()
