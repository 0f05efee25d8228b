"""Our tensors' names beside those of transformers, for each model family."""

import re

from bertology.model.config import BertConfig

_BERT_BLOCK = {
    "attention.qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.out": ("attention.output.dense",),
    "attention_norm": ("attention.output.LayerNorm",),
    "mlp_in": ("intermediate.dense",),
    "mlp_out": ("output.dense",),
    "mlp_norm": ("output.LayerNorm",),
}
_DISTILBERT_BLOCK = {
    "attention.qkv": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "attention.out": ("attention.out_lin",),
    "attention_norm": ("sa_layer_norm",),
    "mlp_in": ("ffn.lin1",),
    "mlp_out": ("ffn.lin2",),
    "mlp_norm": ("output_layer_norm",),
}
# dense, norm, decoder, and the module that owns the bias
_MASKED_WORD = {
    "bert": (
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
        "cls.predictions",
    ),
    "distilbert": ("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector"),
    "roberta": ("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head"),
}


def prefix(family: str) -> str:
    return family.removeprefix("xlm-")


def masked_word_modules(family: str) -> tuple[str, str, str, str]:
    return _MASKED_WORD[prefix(family)]


def canonical(name: str, family: str) -> str:
    """One spelling for a tensor that files spell in several: old LayerNorm names, and encoders with no prefix."""
    name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
    bare = name.startswith(("embeddings.", "encoder.", "transformer.", "pooler."))
    return f"{prefix(family)}.{name}" if bare else name


def tensor_names(config: BertConfig) -> dict[str, tuple[str, ...]]:
    """Each of our tensors, and the tensors of transformers that are stacked to make it."""
    base, distilled = prefix(config.family), config.family == "distilbert"
    tables = {"token": "word", "position": "position", **({"segment": "token_type"} if config.segments else {})}
    names: dict[str, tuple[str, ...]] = {
        f"embeddings.{ours}": (f"{base}.embeddings.{theirs}_embeddings.weight",) for ours, theirs in tables.items()
    }
    modules: dict[str, tuple[str, ...]] = {"embeddings.norm": (f"{base}.embeddings.LayerNorm",)}
    stack, block = ("transformer", _DISTILBERT_BLOCK) if distilled else ("encoder", _BERT_BLOCK)
    for index in range(config.layers):
        for ours, parts in block.items():
            modules[f"blocks.{index}.{ours}"] = tuple(f"{base}.{stack}.layer.{index}.{part}" for part in parts)

    # DistilBERT and RoBERTa keep the layer that BERT calls its pooler inside their classifiers.
    nested = base == "roberta" and config.task == "sequence"
    if config.pooler:
        modules["pooler"] = (
            "pre_classifier" if distilled else "classifier.dense" if nested else f"{base}.pooler.dense",
        )
    for output in config.outputs:
        if output == "masked_word":
            dense, norm, decoder, owner = masked_word_modules(config.family)
            modules |= {"heads.masked_word.dense": (dense,), "heads.masked_word.norm": (norm,)}
            names["heads.masked_word.bias"] = (f"{owner}.bias",)
            if not config.tied:
                names["heads.masked_word.decoder"] = (f"{decoder}.weight",)
        else:
            classifier = "classifier.out_proj" if nested else "classifier"
            special = {"next_sentence": "cls.seq_relationship", "span": "qa_outputs"}
            modules[f"heads.{output}"] = (special.get(output, classifier),)
    for ours, parts in modules.items():
        names |= {f"{ours}.{kind}": tuple(f"{part}.{kind}" for part in parts) for kind in ("weight", "bias")}
    return names
