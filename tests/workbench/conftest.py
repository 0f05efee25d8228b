import shutil
from dataclasses import replace

import pytest

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.config import BertConfig
from bertology.model.text.vocabulary import load_tokenizer
from bertology.workbench import Workbench
from bertology.workbench.demo import write_demo_data


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    return write_demo_data(tmp_path_factory.mktemp("generated"), scale=0.4)


@pytest.fixture(scope="session")
def untrained(generated, tmp_path_factory):
    """`untrained(**config)`: a one-layer model with the demo's vocabulary, small enough to learn in a second."""
    folder = tmp_path_factory.mktemp("vocabulary")
    shutil.copy(generated / "vocab.txt", folder)
    tokenizer = load_tokenizer(folder)
    config = BertConfig.sized("1L/32H/2A", vocab_size=tokenizer.vocab_size, max_length=64)

    def make(**changes):
        model = Bert(replace(config, dropout=0.0, attention_dropout=0.0, **changes))
        return Workbench(Checkpoint(model.eval().requires_grad_(False), tokenizer))

    return make


@pytest.fixture(scope="session")
def relabelled(tiny):
    """`relabelled(head, labels)`: a tiny random model with these label names."""

    def make(head, labels, **changes):
        config = replace(tiny("bert", head).config, labels=tuple(labels), **changes)
        return Workbench(Checkpoint(Bert(config).eval().requires_grad_(False), tiny("bert", head).tokenizer, "other"))

    return make
