"""A list is the words of one sentence. One that may be several texts is not joined in silence."""

import pytest


@pytest.mark.parametrize(
    ("words", "doubtful"),
    [
        (["the cat sat", "a dog sleeps"], True),
        (["我爱[MASK]国", "他是[MASK]生"], True),
        (["我", "爱", "中华人民共和国"], False),
        (["the", "10 000", "cats"], False),
    ],
)
def test_a_list_of_short_texts_gets_a_notice_in_any_script(words, doubtful, tiny):
    assert any("words of one sentence" in notice for notice in tiny().run(words).notices) == doubtful
