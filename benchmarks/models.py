"""The models of each side. A peer has frozen weights, and fused attention or ONNX Runtime's fused graph."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.transformers.optimizer import optimize_model

from bertology.model.devices import pick_dtype
from bertology.workbench import Workbench

BERT, MODERN_BERT = "google-bert/bert-base-uncased", "answerdotai/ModernBERT-base"
_SIZES = {"transformers": (512, 1024, 2048), "ONNX Runtime": (128, 256, 512, 1024)}  # tokens a batch
Runner = Callable[..., Sequence[np.ndarray]]  # from ids, a mask and whatever else its pass takes

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
logging.disable(logging.WARNING)  # ONNX Runtime's optimiser lists what it did not find


@lru_cache(1)
def ours(name: str = BERT, precision: str = "float32") -> Workbench:
    wb = Workbench.load(name, device="cpu", precision=precision)
    wb.score(["Warm up."])
    return wb


def theirs(name: str = BERT, precision: str = "float32", attention: str = "sdpa") -> Any:
    model = transformers.AutoModelForMaskedLM.from_pretrained(
        name, attn_implementation=attention, dtype=pick_dtype(precision)
    )
    return model.eval().requires_grad_(False)


@lru_cache(1)
def tokenizer(name: str = BERT) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name)


class Pass(torch.nn.Module):
    """A function of a model and some tensors, as a module that can be exported."""

    def __init__(self, function: Callable[..., Any], model: Any) -> None:
        super().__init__()
        self.function, self.model = function, model

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(self.model, *inputs)


def runners(
    function: Callable[..., Any], example: Sequence[np.ndarray], name: str = BERT, precision: str = "float32"
) -> dict[str, Runner]:
    """`function(model, *tensors)` by each library. All its work is inside, so no two pools of threads compete."""
    module = Pass(function, theirs(name, precision))

    @torch.inference_mode()
    def in_torch(*inputs: np.ndarray) -> list[np.ndarray]:
        return [output.float().numpy() for output in module(*map(torch.from_numpy, inputs))]

    if precision != "float32":  # ONNX Runtime has no bfloat16 products on x86
        return {"transformers": in_torch}
    # Its optimiser knows attention only as the plain equation.
    return {
        "transformers": in_torch,
        "ONNX Runtime": _exported(Pass(function, theirs(name, attention="eager")), example),
    }


def _exported(module: Pass, example: Sequence[np.ndarray]) -> Runner:
    names, config = [f"input{number}" for number in range(len(example))], module.model.config
    # Axes of one size in the example get one name. The optimiser must know that ids and mask have the same shape.
    axes = {
        name: {axis: f"size{size}" for axis, size in enumerate(array.shape)}
        for name, array in zip(names, example, strict=True)
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path, inputs = str(Path(folder, "model.onnx")), tuple(map(torch.from_numpy, example))
        torch.onnx.export(
            module.eval(), inputs, path, input_names=names, dynamic_axes=axes, dynamo=False, opset_version=17
        )
        fused = optimize_model(path, "bert", config.num_attention_heads, config.hidden_size)
    if config.model_type == "bert" and fused.get_fused_operator_statistics()["Attention"] < config.num_hidden_layers:
        raise SystemExit("ONNX Runtime's optimiser did not fuse attention, so the race would not be fair.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads would slow the next runner
    session = onnxruntime.InferenceSession(fused.model.SerializeToString(), options)
    types = {one.name: np.int32 for one in session.get_inputs() if one.type == "tensor(int32)"}
    return lambda *inputs: session.run(  # type: ignore[no-any-return]
        None,
        {
            name: array.astype(types.get(name, array.dtype), copy=False)
            for name, array in zip(names, inputs, strict=True)
        },
    )


def sorted_batches(lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """Indices by falling length, in batches of at most so many tokens with their padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if not batches or lengths[batches[-1][0]] * (len(batches[-1]) + 1) > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


def padded(rows: Sequence[Sequence[int]], filler: int) -> tuple[np.ndarray, np.ndarray]:
    """Ids and their mask."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, filler)
    ids[mask] = np.concatenate(rows)
    return ids, mask.astype(np.int64)


def at_each_size(libraries: dict[str, Runner], work: Callable[[Runner, int], Any]) -> dict[str, dict[str, Any]]:
    """`work(runner, tokens)` as the peers of a race."""
    return {
        library: {f"{size:,} tokens a batch": lambda run=run, size=size: work(run, size) for size in _SIZES[library]}
        for library, run in libraries.items()
    }
