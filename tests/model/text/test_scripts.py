from collections import Counter

import pytest
import torch
import transformers

from bertology.model import Bert, BertConfig, BertologyWarning, Checkpoint
from bertology.model.errors import collect_notices
from bertology.model.text.scripts import join_pieces, marks_are_letters
from bertology.model.text.vocabulary import SPECIAL_TOKENS, load_tokenizer, wordpiece
from bertology.workbench import Workbench
from bertology.workbench.analyses.behaviour.reading import mask_predictions

DIFFER_BY_A_MARK = [("कुल", "कल"), ("ป่า", "ปา"), ("がき", "かき"), ("мой", "мои"), ("mạ", "ma"), ("பல்", "பல")]


@pytest.mark.parametrize(("marked", "bare"), DIFFER_BY_A_MARK)
def test_an_uncased_vocabulary_with_marks_keeps_them_here_and_in_transformers(tmp_path, marked, bare):
    assert marks_are_letters(Counter(f"{marked} {bare} " + "the cat " * 20))
    tokenizer = wordpiece([*SPECIAL_TOKENS, marked, bare, "cat"], lowercase=True)
    model = Bert(BertConfig.sized("1L/16H/2A", vocab_size=8))
    folder, text = Workbench(Checkpoint(model, tokenizer)).save(tmp_path / "model"), f"{marked} {bare} Cat"
    assert tokenizer.encode(text).ids == load_tokenizer(folder).encode(text).ids == (2, 5, 6, 7, 3)
    assert transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids == [2, 5, 6, 7, 3]


def test_accents_and_a_few_quoted_names_leave_a_text_stripped():
    assert not marks_are_letters(Counter("a naïve café in Zürich ❤\ufe0f " * 100 + "पुणे"))
    assert wordpiece([*SPECIAL_TOKENS, "cafe", "कल", "##ा"], lowercase=True).encode("Café").ids == (2, 5, 3)


@pytest.mark.parametrize(
    ("text", "pieces", "filled"),
    [
        ("巴黎是[MASK][MASK]的首都。", ["法", "国"], "巴黎是法国的首都。"),
        ("[MASK][MASK]，[MASK]", ["法", "##国", "paris"], "法国，paris"),
        ("これ[MASK]猫", ["は"], "これは猫"),
        ("ฉัน[MASK][MASK]", ["รัก", "แมว"], "ฉันรักแมว"),
        ("क [MASK] है", ["##ा"], "का है"),
        ("यह[MASK]", ["कल"], "यह कल"),
        ("the[MASK][MASK] [MASK][MASK]", ["old", "cat", "##s", "."], "the old cats."),
        ("나는 [MASK][MASK]", ["큰", "개"], "나는 큰 개"),
    ],
)
def test_masks_are_filled_with_spaces_only_where_the_script_has_them(text, pieces, filled):
    tokenizer = wordpiece([*SPECIAL_TOKENS, *pieces], lowercase=False)
    logits = torch.eye(tokenizer.vocab_size)[len(SPECIAL_TOKENS) :]
    assert mask_predictions(tokenizer, tokenizer.encode(text), logits, 1, ()).filled == filled


def test_pieces_are_joined_likewise():
    assert [join_pieces(labels) for labels in (["法", "国"], ["##s", "old", "cat", "##s"])] == ["法国", "##s old cats"]


@pytest.mark.parametrize(("family", "typed"), [("bert", "[SEP]"), ("roberta", "[SEP]"), ("roberta", "</s></s>")])
def test_a_separator_typed_in_a_text_gets_a_notice(tiny, family, typed):
    with pytest.warns(BertologyWarning, match="segments were not set"):
        assert "--pair" in tiny(family).fill_mask(f"the cat {typed} a [MASK]").notices[0]
    with collect_notices() as notices:
        tiny(family).fill_mask("the cat", "a [MASK]")
    assert not notices
