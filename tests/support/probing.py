"""A treebank of random words, and hooks that plant an answer in a model's vectors."""

import zlib

import torch

from bertology.model.hooks import DescribedHook

TAGS = {"cat": "NOUN", "dog": "NOUN", "mat": "NOUN", "key": "NOUN", "saw": "VERB", "sat": "VERB", "the": "DET"}
TAGS |= {"a": "DET", "old": "ADJ", "good": "ADJ", "on": "ADP", "near": "ADP"}


def coin(words, position):
    """A label that only memory of the whole sentence could give."""
    return zlib.crc32(f"{position} {' '.join(words)}".encode()) // 7 % 3


def heads_of(words):
    """A tree that cannot be told from the words or their order; the first word is its root."""
    return [0] + [1 + zlib.crc32(f"{' '.join(words)} {at}".encode()) // 7 % at for at in range(1, len(words))]


def write_treebank(path, count, generator):
    """`upos` follows from the word. The feature `Coin` and the heads follow from nothing that a model sees."""
    lines = []
    for _ in range(count):
        words = generator.choices(list(TAGS), k=generator.randint(6, 9))
        for at, (word, head) in enumerate(zip(words, heads_of(words), strict=True)):
            features = f"Coin=c{coin(words, at)}" + f"|Initial={word[0]}" * (TAGS[word] == "NOUN")
            lines.append(f"{at + 1}\t{word}\t_\t{TAGS[word]}\t_\t{features}\t{head}\t{TAGS[word].lower()}\t_\t_")
        lines.append("")
    path.write_text("\n".join(lines))
    return path


def plant(vectors_of, name):
    """A hook that writes `vectors_of(words)` over the first dimensions of each word."""

    def write(value, context):
        value = value.clone()
        for row, text in enumerate(context.alignments):
            for (start, end), vector in zip(text.text_word_spans, vectors_of(text.words[1:-1]), strict=True):
                value[row, start:end, : len(vector)] = torch.tensor(vector, dtype=value.dtype)
        return value

    return DescribedHook(write, f"plant {name}")


def _paths(words):
    """One dimension an edge, so that squared distances are tree distances and squared norms are depths."""
    vectors = []
    for at, head in enumerate(heads_of(words)):
        vectors.append([float(at == edge) + vectors[head - 1][edge] for edge in range(32)] if head else [0.0] * 32)
    return vectors


PLANT_COIN = plant(lambda words: [[coin(words, at) == c for c in range(3)] for at in range(len(words))], "coin")
PLANT_TREE = plant(_paths, "tree")
