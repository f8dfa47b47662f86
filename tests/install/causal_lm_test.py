"""Checks the script named by the first argument against small random models."""

import runpy
import sys
from pathlib import Path

try:
    import h5py
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers
except ImportError as error:
    print(error)
    sys.exit(77)

SCRIPT = sys.argv[1]
WORDS = ["the", "cat", "sat", "on", "a", "mat"]
TOKENS = torch.tensor([0, 1, 2, 3, 4, 5, 0, 1])


def check(model_type: torch.dtype, stored_type: torch.dtype, *options: str) -> None:
    config = transformers.GPT2Config(vocab_size=6, n_embd=8, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).to(model_type).save_pretrained("model")
    Path("out.h5").unlink(missing_ok=True)
    sys.argv = [SCRIPT, "--window", "4", *options, "model", "text.txt", "out.h5"]
    runpy.run_path(SCRIPT, run_name="__main__")

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.GPT2LMHeadModel.from_pretrained("model", dtype=model_type)
    windows = TOKENS[None, :-1].to(device).split(4, dim=1)
    with torch.inference_mode():
        right = torch.cat([model.to(device)(window).logits[0] for window in windows])
    with h5py.File("out.h5") as file:
        bits = right.to("cpu", stored_type).view(torch.uint8).numpy().tobytes()
        assert file["logits"][:].tobytes() == bits, (model_type, options)
        assert (file["logits"].dtype.kind == "V") == (stored_type == torch.bfloat16)
        assert list(file["labels"]) == TOKENS[1:].tolist()


tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "the"))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(
    "model"
)
Path("text.txt").write_text(" ".join(WORDS[token] for token in TOKENS))
torch.manual_seed(0)
for own_type in torch.float32, torch.float16, torch.bfloat16:
    check(own_type, own_type)
check(torch.float32, torch.bfloat16, "--type", "bf16")
