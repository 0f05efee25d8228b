"""Tiny random models of every family, written by transformers so that it can serve as the oracle."""

import json
import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = """the cat sat on the mat . the cats saw a dog , and the dogs saw the cat .
the keys to the old wooden cabinet in the hall are on the table near the door .
the key is here ; she said that he was there . a b c of it they were not good or bad ! who sleeps ? we sleep ."""

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
NEW_ENCODERS = ("modernbert", "albert", "mpnet", "electra")
ENCODERS = (*FAMILIES, *NEW_ENCODERS)
ALL_FAMILIES = (*ENCODERS, "gpt2")
HEADS = {
    "pretraining": "AutoModelForPreTraining",  # masked words, and next sentence where the family has it
    "masked_word": "AutoModelForMaskedLM",
    "next_word": "AutoModelForCausalLM",
    "replaced": "AutoModelForPreTraining",
    "sequence": "AutoModelForSequenceClassification",
    "number": "AutoModelForSequenceClassification",
    "token": "AutoModelForTokenClassification",
    "span": "AutoModelForQuestionAnswering",
    "choice": "AutoModelForMultipleChoice",
    "encoder": "AutoModel",
}
MAX_LENGTH = 48
_OWN_SETTINGS = {
    "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2, "classifier_pooling": "mean"},
    "albert": {"embedding_size": 16},
    "electra": {"embedding_size": 16},
}


def auto_class(family, head):
    """For "pretraining", the class that predicts words."""
    import transformers

    if head == "pretraining":
        head = {"gpt2": "next_word", **dict.fromkeys(("modernbert", "mpnet", "electra"), "masked_word")}.get(
            family, head
        )
    return getattr(transformers, HEADS[head])


def make_tokenizer(family):
    import transformers

    words, bert = sorted(set(TEXT.split())), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    if family in ("roberta", "modernbert", "gpt2"):
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        special = {"roberta": ["<s>", "<pad>", "</s>", "<unk>", "<mask>"], "gpt2": ["<|endoftext|>"]}.get(family, bert)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
        backend.train_from_iterator([TEXT, "The", "are", "is"], trainer)
        model = json.loads(backend.to_str())["model"]
        if family == "gpt2":
            return transformers.GPT2Tokenizer(model["vocab"], [tuple(pair) for pair in model["merges"]])
        if family == "modernbert":
            backend.decoder = decoders.ByteLevel()
            backend.post_processor = processors.TemplateProcessing(
                "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:0 [SEP]:0", [("[CLS]", 2), ("[SEP]", 3)]
            )
            names = {f"{name[1:-1].lower()}_token": name for name in bert}
            names["mask_token"] = transformers.AddedToken("[MASK]", lstrip=True, special=True)
            return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **names)
        mask = transformers.AddedToken("<mask>", lstrip=True, special=True)
        return transformers.RobertaTokenizer(model["vocab"], [tuple(pair) for pair in model["merges"]], mask_token=mask)
    characters = string.ascii_lowercase + string.digits + string.punctuation
    if family in ("xlm-roberta", "albert"):
        pieces = [(piece, -3.0) for piece in (*(f"▁{word}" for word in words), "▁", *characters)]
        if family == "albert":
            return transformers.AlbertTokenizer([(name, 0.0) for name in ("<pad>", "<unk>", *bert[2:])] + pieces)
        special = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
        return transformers.XLMRobertaTokenizer(special + pieces + [(big, -3.0) for big in string.ascii_uppercase])
    special = ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"] if family == "mpnet" else bert
    pieces = [*special, *words, *characters, *(f"##{c}" for c in characters[:36])]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    kind = {"distilbert": "DistilBert", "mpnet": "MPNet"}.get(family, "Bert")
    return getattr(transformers, f"{kind}Tokenizer")(vocabulary)


def write_model(folder, family, head, **changes):
    """3 layers, 4 heads, hidden size 32, 48 tokens. Every weight is random, biases and LayerNorms too."""
    import transformers

    tokenizer = make_tokenizer(family)
    settings = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    settings |= {"num_hidden_layers": 3, "num_attention_heads": 4, "hidden_size": 32}
    settings |= {"distilbert": {"hidden_dim": 128}, "gpt2": {}}.get(family, {"intermediate_size": 128})
    settings |= _OWN_SETTINGS.get(family, {}) | changes
    settings.setdefault("max_position_embeddings", MAX_LENGTH + 2 * ("roberta" in family or family == "mpnet"))
    if "roberta" in family:
        settings |= {"type_vocab_size": 1, "layer_norm_eps": 1e-5}
    labels = {"sequence": ["no", "maybe", "yes"], "token": ["O", "B-X", "I-X"], "number": ["score"]}.get(head)
    if labels:
        settings |= {"id2label": dict(enumerate(labels)), "label2id": {name: n for n, name in enumerate(labels)}}
    model = auto_class(family, head).from_config(transformers.AutoConfig.for_model(family, **settings))
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            centre = float(("norm" in name.lower() or ".ln_" in f".{name}") and name.endswith("weight"))
            weight.copy_(centre + 0.2 * torch.randn(weight.shape, generator=generator))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def load_oracle(source, head="masked_word"):
    """The transformers model and tokenizer of a folder or Hub name."""
    import transformers

    family = transformers.AutoConfig.from_pretrained(source).model_type
    model = auto_class(family, head).from_pretrained(source, attn_implementation="eager")
    return model.eval(), transformers.AutoTokenizer.from_pretrained(source)
