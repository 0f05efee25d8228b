import random

import pytest
import transformers

from bertology.workbench import Workbench, pretrain

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.mark.parametrize(
    ("words", "merged"),
    [
        ("कुल कल पुणे है और", False),
        ("ป่า ปา น้ำ กิน แมว", False),
        ("mạ ma người Việt đi", False),
        ("café cafe The cat sat", True),
    ],
)
def test_the_defaults_strip_accents_but_no_marks_that_are_letters(settings, tmp_path, words, merged):
    draw, (marked, bare, *_) = random.Random(0), words.split()
    lines = (" ".join(draw.choices(words.split(), k=8)) + "\n" * (1 + number % 2) for number in range(80))
    (corpus := tmp_path / "corpus.txt").write_text("".join(lines), encoding="utf-8")
    folder = pretrain(corpus, out=tmp_path / "run", **{**settings, "vocab": None, "steps": 2}).folder
    tokenizer = Workbench.load(folder).tokenizer
    assert (tokenizer.encode(marked).ids == tokenizer.encode(bare).ids) == merged
    ids = transformers.AutoTokenizer.from_pretrained(folder)(words).input_ids
    assert list(tokenizer.encode(words).ids) == ids and tokenizer.unk_id not in ids
