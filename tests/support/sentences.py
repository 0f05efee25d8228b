"""Tiny sentence encoders, written and read by sentence-transformers so that it can serve as the oracle."""

import json
import shutil

import torch

from support.models import MAX_LENGTH


def write_encoder(folder, source, mode="mean", *, dense=(), normalise=True, include_prompt=True, **settings):
    """`dense` has the options of each Dense module, and `settings` those of the whole model."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    parts = [
        modules.Transformer(str(source), max_seq_length=MAX_LENGTH),
        modules.Pooling(32, mode, include_prompt=include_prompt),
    ]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for options in dense:
            parts.append(modules.Dense(parts[-1].get_embedding_dimension(), **options))
    parts += [modules.Normalize()] * normalise
    SentenceTransformer(modules=parts, device="cpu", **settings).save(str(folder), create_model_card=False)
    return folder


def write_old_encoder(folder, source, pooling=None, **text):
    """As releases before the fifth wrote it, and as most of the Hub has it."""
    shutil.copytree(source, folder)
    (folder / "1_Pooling").mkdir()
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate(kinds.items())
    ]
    pooling = {"word_embedding_dimension": 32, **(pooling or {"pooling_mode_mean_tokens": True})}
    for name, content in (("modules", modules), ("1_Pooling/config", pooling), ("sentence_bert_config", text)):
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def library(source):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(source), device="cpu").eval()


def library_vectors(source, texts):
    return library(source).encode(texts, convert_to_tensor=True).clone()
