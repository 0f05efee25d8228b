"""An uncased tokenizer strips marks. Answers and words are still given whole, as they were typed."""

import pytest
import torch
from tokenizers import Tokenizer as Backend

from bertology.model.checkpoints import Checkpoint
from bertology.model.finetuning import items
from bertology.model.finetuning.encoding import Encoder
from bertology.model.records import Answer, Question
from bertology.model.text.tokenizer import Tokenizer
from bertology.workbench import Workbench

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

# Hindi, Thai with two marks, a decomposed accent, and Malayalam that ends in a joiner
WORDS = ["पुणे", "ที่นี่", "cafe\u0301", "അവന്\u200d"]


@pytest.fixture(params=["in pieces", "unknown"])
def uncased(request, tiny):
    def make(head):
        wb = tiny("bert", head)
        description = wb.tokenizer.backend.to_str()
        if request.param == "in pieces":
            for old, new in zip("0123456", "पणทนഅവന", strict=True):
                description = description.replace(f'"{old}":', f'"{new}":').replace(f'"##{old}":', f'"##{new}":')
        return Workbench(Checkpoint(wb.model, Tokenizer(Backend.from_str(description))))

    return make


@pytest.mark.parametrize("after", ["", " here", "."])
@pytest.mark.parametrize("word", WORDS)
def test_an_answer_that_ends_in_a_stripped_mark_is_taught_found_and_explained_whole(uncased, word, after):
    wb = uncased("span")
    question = Question("who", f"it is {word}{after}", (Answer(word, 6),))
    first, last = 5, 4 + len(wb.tokenizer.backend.encode(word, add_special_tokens=False).ids)
    assert items.question_items(Encoder(wb.checkpoint), [question], False)[0].target == (first, last)

    def plant(value, _):
        logits, head = torch.zeros(*value.shape[:2], 2), wb.model.heads["span"]
        logits[:, first, 0] = logits[:, last, 1] = 9
        return (logits - head.bias) @ torch.linalg.pinv(head.weight).T

    result = wb.evaluate([question], hooks={"layer.3.out": plant})
    assert result.predictions[["prediction", "start", "end"]].to_numpy().tolist() == [[word, 6, 6 + len(word)]]
    assert result.metrics["exact_match"] == 1
    assert wb.intervene("who", pair=question.context, target=word).target == f"{word} [{first}:{last + 1}]"


def test_a_tagger_names_each_word_with_its_marks(uncased):
    assert uncased("token").predict_one(" ".join(WORDS) + ".").frame["word"].tolist() == [*WORDS, "."]
