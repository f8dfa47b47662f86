#!/usr/bin/env python3
"""Writes a Hugging Face causal model's logits and next-token labels to HDF5.

python3 causal_lm.py distilbert/distilgpt2 text.txt logits.h5
topk -k 50 --targets labels logits.h5 top.h5

It needs h5py, PyTorch, and transformers 4.56 or later.
"""

import argparse
from pathlib import Path

import h5py
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("text", type=Path, help="a UTF-8 text file")
    parser.add_argument("output", type=Path, help="a new HDF5 file")
    parser.add_argument(
        "--window", type=int, default=1024, help="tokens per forward pass"
    )
    parser.add_argument(
        "--type", choices=TYPES, help="round the logits to this (default: the model's)"
    )
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists: remove it, or choose another name")
    if args.window < 1:
        parser.error("--window must be at least 1")

    text = args.text.read_text(encoding="utf-8-sig")
    tokens = torch.tensor(AutoTokenizer.from_pretrained(args.model)(text).input_ids)
    if len(tokens) < 2:
        parser.error(f"{args.text} has fewer than two tokens")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype="auto")
    model.to(device)

    # topk does not shift targets: row i predicts token i + 1.
    inputs, labels = tokens[:-1], tokens[1:]
    with h5py.File(args.output, "x") as file, torch.inference_mode():
        file["labels"] = labels.numpy()
        for start in range(0, len(inputs), args.window):
            rows = slice(start, start + args.window)
            scores = model(inputs[None, rows].to(device)).logits[0]
            scores = scores.to("cpu", TYPES.get(args.type, scores.dtype))
            # NumPy has no bfloat16. topk takes 2-byte opaque elements as bf16.
            if scores.dtype == torch.bfloat16:
                stored = scores.view(torch.int16).numpy().view("V2")
            else:
                stored = scores.numpy()
            if start == 0:
                shape = (len(inputs), stored.shape[1])
                logits = file.create_dataset("logits", shape, stored.dtype)
                logits.dims[0].label, logits.dims[1].label = "position", "token"
            logits[rows] = stored


if __name__ == "__main__":
    main()
