"""The oracle for attribution and interventions: Captum and plain hook loops on the transformers model."""

from dataclasses import dataclass

import numpy as np
import torch

from support.models import load_oracle

KEYS = "the keys to the cabinet [MASK] here ."
KEY = "the key to the cabinet [MASK] here ."
LONG_KEYS = "The keys to the old wooden cabinet in the hall [MASK] on the table near the door."
VERBS = {"target": "are", "foil": "is"}


@dataclass
class Question:
    """One kind of explained number, as we are asked for it and as transformers computes it."""

    head: str
    asked: dict
    read: object  # (oracle, outputs) -> (rows,)
    text: str = "the cat sat on the mat ."
    corrupted: str = "the dog sat on the mat ."
    pair: str | None = None


def _verbs(oracle, outputs):
    are, is_ = (oracle.piece(word) for word in ("are", "is"))
    at = oracle.inputs["input_ids"][0].tolist().index(oracle.tokenizer.mask_token_id)
    return outputs.logits[:, at, are] - outputs.logits[:, at, is_]


def _span(oracle, outputs):
    """The words of the answer are the last two tokens before the final [SEP]."""
    return outputs.start_logits[:, -3] + outputs.end_logits[:, -2]


QUESTIONS = {
    "words": Question("masked_word", VERBS, _verbs, KEYS, KEY),
    "classes": Question(
        "sequence", {"target": "yes", "foil": "no"}, lambda _, out: out.logits[:, 2] - out.logits[:, 0], pair="we sleep"
    ),
    "number": Question("number", {}, lambda _, out: out.logits[:, 0]),
    "tag": Question("token", {"target": "B-X", "position": "sat"}, lambda _, out: out.logits[:, 3, 1]),
    "span": Question("span", {"target": "the hall"}, _span, pair="they were in the hall"),
    "next": Question(
        "pretraining",
        {"target": "next", "foil": "random"},
        lambda _, out: out.seq_relationship_logits[:, 0] - out.seq_relationship_logits[:, 1],
        pair="we sleep",
    ),
}
# Every family on masked words and classes, and every other head on one of them.
COMBINATIONS = [
    *((family, kind) for family in ("bert", "distilbert", "roberta", "xlm-roberta") for kind in ("words", "classes")),
    ("distilbert", "number"),
    ("roberta", "tag"),
    ("xlm-roberta", "span"),
    ("bert", "next"),
]


class Oracle:
    def __init__(self, source, question):
        self.model, self.tokenizer = load_oracle(source, question.head)
        self.model.requires_grad_(False)
        self.question = question
        self.inputs = self.encode(question.text)
        base = self.model.base_model
        self.embeddings = base.embeddings
        self.words = self.model.get_input_embeddings()
        distilled = hasattr(base, "transformer")
        self.layers = base.transformer.layer if distilled else base.encoder.layer
        self.projections = [
            layer.attention.out_lin if distilled else layer.attention.output.dense for layer in self.layers
        ]
        self.heads = self.model.config.num_attention_heads

    def encode(self, text):
        text = text.replace("[MASK]", self.tokenizer.mask_token)
        return self.tokenizer(text, self.question.pair, return_tensors="pt")

    def piece(self, word):
        (piece,) = self.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        return piece

    def embedded(self, baseline="pad"):
        """The token embeddings of the text and of its baseline."""
        ids, tokenizer = self.inputs["input_ids"], self.tokenizer
        kept = torch.isin(ids, torch.tensor([tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id]))
        filler = self.words.weight[tokenizer.mask_token_id if baseline == "mask" else tokenizer.pad_token_id]
        inputs = self.words(ids)
        return inputs, torch.where(kept[..., None], inputs, 0 * filler if baseline == "zero" else filler)

    def from_embeddings(self, embeddings):
        others = {name: part.expand(len(embeddings), -1) for name, part in self.inputs.items() if name != "input_ids"}
        return self.question.read(self, self.model(inputs_embeds=embeddings, **others))

    def number(self, text=None, handles=()):
        """The number on a text; the hooks behind `handles` are removed afterwards."""
        value = self.question.read(self, self.model(**(self.encode(text) if text else self.inputs)))
        for handle in handles:
            handle.remove()
        return value.item()

    def set_head(self, layer, head, values=None):
        """Indices from 0. `values` is the input of the layer's output projection in another run."""

        def edit(module, arguments):
            z = arguments[0].clone().unflatten(-1, (self.heads, -1))
            z[:, :, head] = 0 if values is None else values.unflatten(-1, (self.heads, -1))[:, :, head]
            return (z.flatten(-2),)

        return self.projections[layer].register_forward_pre_hook(edit)

    def set_state(self, layer, position, values):
        def edit(module, arguments, hidden):
            hidden = hidden.clone()
            hidden[:, position] = values[:, position]
            return hidden

        return [self.embeddings, *self.layers][layer].register_forward_hook(edit)

    def activations(self):
        """The hidden states and the heads' outputs on the clean text."""
        states, heads = [], []
        handles = [part.register_forward_hook(lambda *call: states.append(call[2])) for part in self.layers]
        handles += [self.embeddings.register_forward_hook(lambda *call: states.append(call[2]))]
        handles += [part.register_forward_pre_hook(lambda _, z: heads.append(z[0])) for part in self.projections]
        self.number(handles=handles)
        return states, heads

    def sweep(self, off=()):
        """Zeroed minus intact for each head, with the heads in `off` zeroed throughout."""

        def without(heads):
            return self.number(handles=[self.set_head(*head) for head in heads])

        rows = [[without([*off, (layer, head)]) for head in range(self.heads)] for layer in range(len(self.layers))]
        return np.array(rows) - without(off)


def assert_close(ours, theirs, within=1e-3):
    """Within a share of the values' scale, which must not be trivial."""
    theirs = np.asarray(theirs)
    scale = np.abs(theirs).max()
    assert scale > 1e-3
    np.testing.assert_allclose(ours, theirs, atol=within * scale, rtol=0)
