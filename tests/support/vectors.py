"""Files of outside vectors, written as their own tools write them."""

import json
import zlib

import h5py
import numpy as np

from support.probing import coin

WIDTH = 8


def vector_of(word, width=WIDTH):
    """With five decimals, as in the files."""
    return np.random.default_rng(zlib.crc32(word.encode())).normal(0.5, 1, width).round(5).astype(np.float32)


def lines_of(words, width=WIDTH):
    return [f"{word} {' '.join(f'{value:.5f}' for value in vector_of(word, width))}" for word in words]


def write_glove(path, words, width=WIDTH):
    path.write_text("\n".join(lines_of(words, width)) + "\n", encoding="utf-8")
    return path


def in_context(words):
    """Three layers: the word alone, noise, and the label `Coin`, which follows only from the whole sentence."""
    alone = np.array(list(map(vector_of, words)))
    noise = np.array([vector_of(f"{at} {' '.join(words)}") for at in range(len(words))])
    planted = np.eye(WIDTH)[[coin(words, at) for at in range(len(words))]]
    return np.stack([alone, noise, planted]).astype(np.float32)


def write_elmo(path, sentences, keys="index", vectors=in_context):
    """`keys` is index, sentences (--use-sentence-keys) or forget (--forget-sentences)."""
    with h5py.File(path, "w") as file:
        for number, words in enumerate(sentences):
            file[" ".join(words) if keys == "sentences" else str(number)] = vectors(words)
        if keys == "index":
            index = file.create_dataset("sentence_to_index", (1,), dtype=h5py.special_dtype(vlen=str))
            index[0] = json.dumps({" ".join(words): str(number) for number, words in enumerate(sentences)})
    return path
