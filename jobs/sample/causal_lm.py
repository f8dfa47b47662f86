#!/usr/bin/env python3
"""Writes a Hugging Face causal model's logits and next-token labels to HDF5.

python3 causal_lm.py distilbert/distilgpt2 text.txt logits.h5
topk -k 50 --targets labels logits.h5 top.h5

Or, in place of the logits, the output layer's inputs and weights:

python3 causal_lm.py --hidden-states distilbert/distilgpt2 text.txt hidden.h5
topk -k 50 --weights weights --targets labels hidden.h5 top.h5

It needs h5py, PyTorch, and transformers 4.56 or later.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
WINDOW = 1024


def parse_arguments() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("text", type=Path, help="a UTF-8 text file")
    parser.add_argument("output", type=Path, help="a new HDF5 file")
    parser.add_argument(
        "--window",
        type=int,
        help="tokens per forward pass (default: 1024, or the model's limit)",
    )
    parser.add_argument(
        "--hidden-states",
        action="store_true",
        help="write hidden states and the output layer's weights, not logits",
    )
    parser.add_argument(
        "--model-type", choices=TYPES, help="run the model in this (default: its own)"
    )
    parser.add_argument(
        "--type",
        choices=TYPES,
        default="",
        help="round what is written to this (default: none)",
    )
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists: remove it, or choose another name")
    if args.window is not None and args.window < 1:
        parser.error("--window must be at least 1")
    return parser, args


def to_array(tensor: torch.Tensor, type_name: str) -> Any:
    was_finite = tensor.isfinite().cpu()
    tensor = tensor.detach().to("cpu", TYPES.get(type_name, tensor.dtype))
    if (was_finite & tensor.isinf()).any():
        sys.exit(f"a value is too large for {type_name}: choose another --type")
    # NumPy has no bfloat16. topk takes 2-byte opaque elements as bf16.
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view("V2")
    return tensor.numpy()


def run_to_output_layer(
    model: Any, ids: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Gives that layer's inputs, and the logits of the last position alone."""
    taken: list[torch.Tensor] = []

    def take(_layer: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        taken.append(inputs[0])
        return inputs[0][:, -1:]

    with model.get_output_embeddings().register_forward_pre_hook(take):
        logits = model(ids).logits
    return taken[0][0], logits[0, -1]


def layer_options(model: Any, ids: torch.Tensor) -> str:
    """Gives the options with which topk makes this model's logits."""
    layer = model.get_output_embeddings()
    if not isinstance(layer, torch.nn.Linear):
        sys.exit("the model does not end in a linear layer: leave out --hidden-states")
    options = "--weights weights" + " --bias bias" * (layer.bias is not None)
    hidden, logits = run_to_output_layer(model, ids)
    product, logits = layer(hidden[None, -1:])[0, 0].double(), logits.double()
    config = model.config.get_text_config()
    if cap := getattr(config, "final_logit_softcapping", None):
        product = cap * torch.tanh(product / cap)
        options += f" --softcap {cap}"
    rounding = 4 * torch.finfo(hidden.dtype).eps * product.abs().max()
    if logits.shape != product.shape or (logits - product).abs().max() > rounding:
        sys.exit(
            "the model changes its output layer's results: leave out --hidden-states"
        )
    return options


def write(
    model: Any, tokens: torch.Tensor, args: argparse.Namespace, file: Any
) -> None:
    # Row i predicts token i + 1.
    inputs = tokens[:-1]
    file["labels"] = tokens[1:].cpu().numpy()
    for start in range(0, len(inputs), args.window):
        rows = slice(start, start + args.window)
        if args.hidden_states:
            result = run_to_output_layer(model, inputs[None, rows])[0]
        else:
            result = model(inputs[None, rows]).logits[0]
        stored = to_array(result, args.type)
        if start == 0:
            name, axis = (
                ("hidden", "depth") if args.hidden_states else ("logits", "token")
            )
            shape = (len(inputs), stored.shape[1])
            dataset = file.create_dataset(name, shape, stored.dtype)
            dataset.dims[0].label, dataset.dims[1].label = "position", axis
        dataset[rows] = stored
    if args.hidden_states:
        layer = model.get_output_embeddings()
        file["weights"] = to_array(layer.weight, args.type)
        file["weights"].dims[0].label = "token"
        if layer.bias is not None:
            file["bias"] = to_array(layer.bias, "f32")


def main() -> None:
    parser, args = parse_arguments()
    text = args.text.read_bytes().decode("utf-8-sig")
    tokens = torch.tensor(AutoTokenizer.from_pretrained(args.model)(text).input_ids)
    if len(tokens) < 2:
        parser.error(f"{args.text} has fewer than two tokens")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(
        args.model, dtype=TYPES.get(args.model_type, "auto")
    )
    model.to(device).requires_grad_(False)
    limit = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    args.window = args.window or min(WINDOW, limit or WINDOW)
    if limit and min(args.window, len(tokens) - 1) > limit:
        parser.error(f"--window is {args.window}, but the model has {limit} positions")

    tokens = tokens.to(device)
    options = args.hidden_states and layer_options(model, tokens[None, :-1][:, :8])
    # An unfinished file must not get the name, since its missing rows would be read as zeros.
    with tempfile.TemporaryDirectory(dir=args.output.parent) as folder:
        unfinished = Path(folder, "unfinished")
        with h5py.File(unfinished, "x") as file, torch.inference_mode():
            write(model, tokens, args, file)
        if args.output.exists():
            sys.exit(f"{args.output} has appeared meanwhile: choose another name")
        unfinished.rename(args.output)
    if options:
        print(f"Give topk these options: {options} --targets labels")


if __name__ == "__main__":
    main()
