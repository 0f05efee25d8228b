"""Sentence vectors of a loaded model, for `similarity` and for the targets that are made of them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bertology.model.batching import batches_for
from bertology.model.errors import notify
from bertology.model.hooks import Hooks
from bertology.model.sentences import SentenceEncoder
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import truncate
from bertology.workbench.core.loaded import LoadedModel, encode_whole, note_unknown


def sentence_encoder(wb: LoadedModel) -> SentenceEncoder:
    """The model's own, or else the mean, with a notice."""
    if wb.checkpoint.sentence_files is None:
        why = "has lost its sentence pooling" if wb.config.sentence_model else "is no sentence encoder"
        notify(
            f"{wb.name} {why}: it came with no modules.json. Its sentence vector is taken to be the mean of the last "
            "layer over all tokens, as in sentence-transformers. It may never have been trained for that."
        )
    return wb.checkpoint.sentence_encoder


def note_metric(wb: LoadedModel) -> None:
    if (metric := wb.checkpoint.sentence_encoder.metric) != "cosine":
        notify(f"The similarity is a cosine, though the similarity_fn_name of {wb.name} is {metric}.")


def whole_sentence(encoder: SentenceEncoder, text: str | Sequence[str]) -> Alignment:
    """A text or a list of words, after the encoder's prompt, however long."""
    if isinstance(text, str):
        return encoder.tokenizer.encode(encoder.prompt + text)
    words = encode_whole(encoder.tokenizer, text)
    return encoder.tokenizer.encode(encoder.prompt + words.texts[0]) if encoder.prompt else words


@torch.no_grad()
def sentence_vectors(wb: LoadedModel, texts: Sequence[str], hooks: Hooks = None, task: str = "") -> Tensor:
    """(texts, width), on the CPU."""
    encoder = sentence_encoder(wb)
    rows, most = [whole_sentence(encoder, text) for text in texts], encoder.max_length
    if cut := [text for text, row in zip(texts, rows, strict=True) if len(row) > most]:
        notify(f"{len(cut)} of {len(texts)} texts were cut to the encoder's {most} tokens. First: {cut[0][:60]!r}.")
    rows = [truncate(row, most) for row in rows]
    note_unknown(wb, rows)
    places, vectors = [], []
    for indices, batch in batches_for(wb.checkpoint, rows, hooks, task):
        places += indices
        vectors.append(encoder.pool(wb.model(batch, hooks), batch.mask).cpu())
    return torch.cat(vectors)[torch.tensor(places).argsort()]
