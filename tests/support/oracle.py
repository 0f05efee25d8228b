"""What transformers alone says of a tiny model, in the terms in which the analyses report."""

from functools import cache

import torch

from support.models import load_oracle


class Oracle:
    def __init__(self, folder, head):
        self.model, self.tokenizer = load_oracle(folder, head)
        self.model.requires_grad_(False)
        self.causal = self.model.config.model_type == "gpt2"
        self.run = cache(self._run)

    def _run(self, text, pair=None):
        inputs = self.tokenizer(text, pair, return_tensors="pt")
        return self.model(**inputs, output_hidden_states=True, output_attentions=True)

    def logits(self, **inputs):
        found = self.model(**inputs)
        return found.prediction_logits if "prediction_logits" in found else found.logits

    def piece(self, word):
        """As it is after a space."""
        (piece,) = self.tokenizer(f" {word}", add_special_tokens=False).input_ids
        return piece

    def gap(self, text):
        """The ids, and the token at which the [MASK] is predicted."""
        if self.causal:
            ids = self.tokenizer(text.partition(" [MASK]")[0]).input_ids
            return torch.tensor([ids]), len(ids) - 1
        ids = self.tokenizer(text.replace("[MASK]", self.tokenizer.mask_token)).input_ids
        return torch.tensor([ids]), ids.index(self.tokenizer.mask_token_id)

    def at_gap(self, text):
        ids, at = self.gap(text)
        return self.logits(input_ids=ids)[0, at]

    def margin(self, text):
        logits = self.at_gap(text)
        return float(logits[self.piece("is")] - logits[self.piece("are")])

    def token_scores(self, text):
        """Log-probabilities: given what is before, or with only that token masked."""
        ids = self.tokenizer(text).input_ids
        if self.causal:
            logits = self.logits(input_ids=torch.tensor([[self.tokenizer.bos_token_id, *ids]]))[0, :-1]
            return logits.log_softmax(-1)[range(len(ids)), ids]
        inner = range(1, len(ids) - 1)
        copies = torch.tensor([ids] * len(inner))
        copies[range(len(inner)), inner] = self.tokenizer.mask_token_id
        return self.logits(input_ids=copies)[range(len(inner)), inner].log_softmax(-1)[range(len(inner)), ids[1:-1]]

    def _members(self, words):
        """(words, tokens): which pieces make up each word."""
        text = " ".join(words)
        found = self.tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True)
        members = torch.zeros(len(words), len(found.input_ids))
        for at, ((_, end), special) in enumerate(zip(found.offset_mapping, found.special_tokens_mask, strict=True)):
            members[text[:end].count(" "), at] = not special
        return members

    def words(self, words):
        """(layers + 1, words, hidden)."""
        members = self._members(words)
        return members / members.sum(1, keepdim=True) @ torch.cat(self.run(" ".join(words)).hidden_states)

    def attention(self, text):
        """(layers, heads, query, key)."""
        return torch.cat(self.run(text).attentions)

    def word_attention(self, words):
        members = self._members(words)
        return members / members.sum(1, keepdim=True) @ self.attention(" ".join(words)) @ members.T
