"""causal_lm_test.py SCRIPT TOPK checks both against small random models."""

import contextlib
import io
import runpy
import subprocess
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

SCRIPT, TOPK = sys.argv[1:]
WORDS = ["the", "cat", "sat", "on", "a", "mat"]
TOKENS = torch.tensor([0, 1, 2, 3, 4, 5, 0, 1])


def run_script(*options: str, window: tuple[str, ...] = ("--window", "4")) -> str:
    Path("out.h5").unlink(missing_ok=True)
    sys.argv = [SCRIPT, *window, *options, "model", "text.txt", "out.h5"]
    with contextlib.redirect_stdout(io.StringIO()) as said:
        runpy.run_path(SCRIPT, run_name="__main__")
    return said.getvalue()


def check_refusal(cause: str, *options: str) -> None:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            run_script(*options)
        except SystemExit as refusal:
            said.write(str(refusal))
    assert cause in said.getvalue(), said.getvalue()
    assert not Path("out.h5").exists() and not list(Path().glob("tmp*"))


def check_perplexity(config: transformers.PretrainedConfig) -> None:
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.get_output_embeddings().parameters():
        torch.nn.init.normal_(parameter)
    model.save_pretrained("model")
    options = run_script("--hidden-states").split(": ")[1].split()
    command = [TOPK, "-q", "--force", *options, "out.h5", "top.h5"]
    run = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if "needs a CBLAS" in run.stderr:
        print(run.stderr)
        sys.exit(77)
    assert run.returncode == 0, run.stderr
    with torch.inference_mode():
        windows = TOKENS[None, :-1].split(4, dim=1)
        logits = torch.cat([model(window).logits[0] for window in windows])
    right = torch.nn.functional.cross_entropy(logits, TOKENS[1:]).exp().item()
    with h5py.File("top.h5") as file:
        assert abs(file.attrs["perplexity"] / right - 1) < 1e-4, (config, right)


def check(model_type: torch.dtype, stored_type: torch.dtype, *options: str) -> None:
    config = transformers.GPT2Config(vocab_size=6, n_embd=8, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).to(model_type).save_pretrained("model")
    run_script(*options)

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

SIZES = {"vocab_size": 6, "hidden_size": 8, "intermediate_size": 8, "pad_token_id": 0}
SIZES |= {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
transformers.CohereForCausalLM(transformers.CohereConfig(**SIZES)).save_pretrained(
    "model"
)
check_refusal("changes its output layer's results", "--hidden-states")

short = transformers.LlamaForCausalLM(
    transformers.LlamaConfig(**SIZES, max_position_embeddings=4)
)
torch.nn.init.normal_(short.lm_head.weight, std=1e6)
short.save_pretrained("model")
check_refusal("the model has 4 positions", "--window", "5")
check_refusal("too large for f16", "--type", "f16")
results = []
for window in (), ("--window", "4"):
    run_script(window=window)
    with h5py.File("out.h5") as file:
        results.append(file["logits"][:].tobytes())
assert results[0] == results[1], "the default window is the model's limit"

if not Path(TOPK).exists():
    print("needs topk")
    sys.exit(77)
# One has a bias, and the other a soft cap.
check_perplexity(transformers.PhiConfig(**SIZES))
check_perplexity(
    transformers.Gemma2Config(**SIZES, head_dim=4, final_logit_softcapping=2.0)
)
