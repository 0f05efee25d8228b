"""Every key that transformers reads from config.json and tokenizer_config.json for our families, and its fate here.

A key that is in no list means nothing to transformers either. Whatever is not refused survives saving.
A family's own keys are in its file in `families/`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bertology.model.errors import BertologyError


@dataclass(frozen=True)
class KeyTable:
    obeyed: str  # names, with spaces between
    idle: Mapping[str, str]  # why they change no id and no logit: names
    refused: Mapping[str, str]  # name: what it asks for. Empty values ask for nothing, and so do those in `usual`.
    usual: Mapping[str, str]
    required: Mapping[str, object] = field(default_factory=dict)  # name: the one value that is supported

    def but(self, *, obeyed: str = "", **more: Mapping[str, Any]) -> "KeyTable":
        """For a family that has these keys besides. One that it takes as idle or required is no longer refused."""
        freed = [*" ".join(more.get("idle", {}).values()).split(), *more.get("required", ())]
        idle = {why: f"{self.idle.get(why, '')} {keys}" for why, keys in more.get("idle", {}).items()}
        refused = {key: asked for key, asked in self.refused.items() if key not in freed}
        return replace(
            self,
            obeyed=f"{self.obeyed} {obeyed}",
            idle={**self.idle, **idle},
            refused={**refused, **more.get("refused", {})},
            required=more.get("required", {}),
        )

    def check(self, document: Mapping[str, Any], source: object) -> None:
        for key, asked in self.refused.items():
            if (value := document.get(key)) and value != self.usual.get(key):
                raise BertologyError(f"{source} has {key} = {value!r:.80}: {asked}, which bertology does not support.")
        for key, only in self.required.items():
            if (value := document.get(key, only)) != only:
                raise BertologyError(f"{source} has {key} = {value!r:.80}, and bertology supports only {only!r}.")


_OWN_CODE = "code of its own"  # which we never run

CONFIG_KEYS = KeyTable(
    obeyed="model_type architectures tokenizer_class vocab_size hidden_size num_hidden_layers num_attention_heads "
    "intermediate_size dim n_layers n_heads hidden_dim hidden_act activation max_position_embeddings type_vocab_size "
    "layer_norm_eps pad_token_id tie_word_embeddings sinusoidal_pos_embds initializer_range hidden_dropout_prob "
    "attention_probs_dropout_prob classifier_dropout dropout attention_dropout seq_classif_dropout qa_dropout "
    "id2label num_labels problem_type",
    idle={
        "for generating text": "use_cache bos_token_id eos_token_id is_encoder_decoder",
        "what transformers returns": "output_hidden_states output_attentions return_dict",
        "other ways to the same numbers": "chunk_size_feed_forward attn_implementation experts_implementation "
        "fusion_config",
        "`precision` chooses that": "dtype torch_dtype",
        "id2label names the outputs": "label2id",
        "where the folder came from": "transformers_version name_or_path",
    },
    refused={
        "position_embedding_type": "relative positions",
        "is_decoder": "a decoder",
        "is_causal": "attention to the left only",
        "add_cross_attention": "attention to an encoder",
        "pruned_heads": "layers with heads cut out",
        "per_layer_config": "layers that differ",
        "quantization_config": "quantised weights",
        "transformers_weights": "weights in a file of another name",
        "configuration_files": "settings in a file of another name",
        "auto_map": _OWN_CODE,
    },
    usual={"position_embedding_type": "absolute"},
)

TOKENIZER_KEYS = KeyTable(
    obeyed="tokenizer_class do_lower_case strip_accents tokenize_chinese_chars add_prefix_space model_input_names "
    "truncation_side pad_token unk_token cls_token sep_token mask_token bos_token eos_token added_tokens_decoder "
    "additional_special_tokens extra_special_tokens model_specific_special_tokens",
    idle={
        "a text is cut only where the model has no more positions": "model_max_length max_len",
        "in a batch, each text gets the numbers that it gets alone": "padding_side",
        "offsets never hold a word's leading space": "trim_offsets",
        "words are shown as typed, not decoded": "errors clean_up_tokenization_spaces "
        "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
        "transformers passes over them too": "do_basic_tokenize never_split add_bos_token add_eos_token "
        "vocab_file merges_file tokenizer_file",
        "for chat and for other tokenizers": "chat_template chat_control_tokens sanitize_control_tokens "
        "response_template response_schema processor_class fix_mistral_regex",
        "where the folder came from": "name_or_path backend files_loaded verbose",
    },
    refused={
        "split_special_tokens": "[MASK] read as plain text",
        "word_tokenizer_type": "a splitter of Japanese words",
        "subword_tokenizer_type": "pieces other than WordPiece's",
        "fast_tokenizer_files": "a tokenizer in a file of another name",
        "gguf_file": "a tokenizer in a file of another name",
        "init_inputs": "unnamed settings",
        "vocab": "a vocabulary among the settings",
        "merges": "a vocabulary among the settings",
        "auto_map": _OWN_CODE,
    },
    usual={"subword_tokenizer_type": "wordpiece"},
)
