"""Tiny random models of every family, written by transformers so that it can serve as the oracle."""

import string

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

TEXT = """the cat sat on the mat . the cats saw a dog , and the dogs saw the cat .
the keys to the old wooden cabinet in the hall are on the table near the door .
the key is here ; she said that he was there . a b c of it they were not good or bad ! who sleeps ? we sleep ."""

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
HEADS = {
    "pretraining": "AutoModelForPreTraining",  # masked words, and next sentence where the family has it
    "masked_word": "AutoModelForMaskedLM",
    "sequence": "AutoModelForSequenceClassification",
    "number": "AutoModelForSequenceClassification",
    "token": "AutoModelForTokenClassification",
    "span": "AutoModelForQuestionAnswering",
    "choice": "AutoModelForMultipleChoice",
    "encoder": "AutoModel",
}
MAX_LENGTH = 48


def make_tokenizer(family):
    import transformers

    words = sorted(set(TEXT.split()))
    if family == "roberta":
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
        backend.train_from_iterator([TEXT, "The", "are", "is"], trainer)
        import json

        model = json.loads(backend.to_str())["model"]
        mask = transformers.AddedToken("<mask>", lstrip=True, special=True)
        return transformers.RobertaTokenizer(model["vocab"], [tuple(pair) for pair in model["merges"]], mask_token=mask)
    characters = string.ascii_lowercase + string.digits + string.punctuation
    if family == "xlm-roberta":
        pieces = [*(f"▁{word}" for word in words), "▁", *characters, *string.ascii_uppercase]
        special = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
        return transformers.XLMRobertaTokenizer(special + [(piece, -3.0) for piece in pieces])
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *characters, *(f"##{c}" for c in characters[:36])]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    return (transformers.BertTokenizer if family == "bert" else transformers.DistilBertTokenizer)(vocabulary)


def write_model(folder, family, head):
    """3 layers, 4 heads, hidden size 32, 48 tokens. Every weight is random, biases and LayerNorms too."""
    import transformers

    tokenizer = make_tokenizer(family)
    settings = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    settings |= {"num_hidden_layers": 3, "num_attention_heads": 4, "hidden_size": 32}
    settings |= {"hidden_dim": 128} if family == "distilbert" else {"intermediate_size": 128}
    settings["max_position_embeddings"] = MAX_LENGTH + 2 * ("roberta" in family)
    if "roberta" in family:
        settings |= {"type_vocab_size": 1, "layer_norm_eps": 1e-5}
    labels = {"sequence": ["no", "maybe", "yes"], "token": ["O", "B-X", "I-X"], "number": ["score"]}.get(head)
    if labels:
        settings |= {"id2label": dict(enumerate(labels)), "label2id": {name: n for n, name in enumerate(labels)}}
    model = getattr(transformers, HEADS[head]).from_config(transformers.AutoConfig.for_model(family, **settings))
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            centre = float("norm" in name.lower() and name.endswith("weight"))
            weight.copy_(centre + 0.2 * torch.randn(weight.shape, generator=generator))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def load_oracle(source, head="masked_word"):
    """The transformers model and tokenizer of a folder or Hub name."""
    import transformers

    model = getattr(transformers, HEADS[head]).from_pretrained(source, attn_implementation="eager")
    return model.eval(), transformers.AutoTokenizer.from_pretrained(source)
