"""bert-base-uncased for each side, loaded once. The peer has fused attention and frozen weights."""

from functools import cache
from typing import Any

import transformers

from bertology.workbench import Workbench

NAME = "google-bert/bert-base-uncased"

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def ours(precision: str = "float32") -> Workbench:
    wb = Workbench.load(NAME, device="cpu", precision=precision)
    wb.score(["Warm up."])
    return wb


@cache
def theirs() -> tuple[Any, Any]:
    model = transformers.AutoModelForMaskedLM.from_pretrained(NAME, attn_implementation="sdpa")
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model.eval().requires_grad_(False)(**tokenizer("Warm up.", return_tensors="pt"))
    return model, tokenizer
