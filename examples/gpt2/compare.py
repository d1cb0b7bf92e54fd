"""Checks the example's logits against those of `transformers`, with the published weights."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

# The weights are rounded to bf16 here and not there. The first limit is on |ours - theirs| / |theirs|.
# GPT-2's logits share a large offset, which could hide an error, so the softmax has a limit too.
MAX_RELATIVE_ERROR = 0.01
MAX_KL_DIVERGENCE = 0.002


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built example")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--prompt", default="Hello, my")
    parser.add_argument("--tokens", default="2")
    parser.add_argument("--device", default="sim")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "logits.json")
        options = ["--model", args.model, "--device", args.device, "--tokens", args.tokens]
        subprocess.run([args.program, *options, "--logits", str(path), "--", args.prompt], check=True)
        result = json.loads(path.read_text())
    tokens, ours = result["tokens"], torch.tensor(result["logits"])
    if tokens[: -len(ours)] != AutoTokenizer.from_pretrained(args.model).encode(args.prompt):
        sys.exit("the prompt's tokens differ")

    model = AutoModelForCausalLM.from_pretrained(args.model).float()
    with torch.no_grad():
        theirs = model(torch.tensor([tokens[:-1]])).logits[0, -len(ours) :]
    matches = True
    for got, wanted in zip(ours, theirs, strict=True):
        error = (got - wanted).norm() / wanted.norm()
        divergence = (wanted.softmax(0) * (wanted.log_softmax(0) - got.log_softmax(0))).sum()
        print(
            f"relative error {error:.1e}, greatest difference {(got - wanted).abs().max():.3f}, "
            f"KL divergence {divergence:.1e}, likeliest tokens {got.argmax()} and {wanted.argmax()}"
        )
        matches &= bool(error < MAX_RELATIVE_ERROR and divergence < MAX_KL_DIVERGENCE)
    if not matches:
        sys.exit("the logits differ from those of transformers")


if __name__ == "__main__":
    main()
