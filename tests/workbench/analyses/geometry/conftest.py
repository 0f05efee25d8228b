import random

import pytest

WORDS = {
    "DET": ["the", "a"],
    "ADJ": ["old", "good", "bad", "wooden"],
    "NOUN": ["cat", "dog", "keys", "door", "zebra", "table"],  # "zebra" has several pieces
    "VERB": ["saw", "sat", "said"],
}


def write_treebank(path, count, seed):
    draw, lines = random.Random(seed), []
    for _ in range(count):
        left, right = (["DET", *["ADJ"] * draw.randrange(3), "NOUN"] for _ in range(2))
        tags, verb = [*left, "VERB", *right], len(left) + 1
        heads = [*[verb - 1] * (len(left) - 1), verb, 0, *[len(tags)] * (len(right) - 1), verb]
        for number, (tag, head) in enumerate(zip(tags, heads, strict=True), 1):
            lines.append(f"{number}\t{draw.choice(WORDS[tag])}\t_\t{tag}\t_\t_\t{head}\tdep\t_\t_")
        lines += [f"{len(tags) + 1}\t.\t_\tPUNCT\t_\t_\t{verb}\tpunct\t_\t_", ""]
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    return write_treebank(tmp_path_factory.mktemp("treebank") / "train.conllu", 80, 0)


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_treebank(tmp_path_factory.mktemp("treebank") / "test.conllu", 40, 1)
