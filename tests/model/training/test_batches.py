import numpy as np
import pytest
import torch

from bertology.model.training.batches import IGNORED, Sampler


def draw(store, tokenizer, *, rows=2000, length=32, rate=0.15, pairs=True, seed=0, **options):
    sampler = Sampler(store.training, tokenizer, **options)
    return sampler.draw(np.random.default_rng(seed), rows=rows, length=length, rate=rate, pairs=pairs)


def unmasked(batch):
    """The rows as they were, and where a token was picked."""
    used = batch.targets != IGNORED
    shown = batch.inputs.ids.gather(1, batch.positions)
    ids = batch.inputs.ids.scatter(1, batch.positions, torch.where(used, batch.targets, shown))
    return ids, torch.zeros_like(batch.inputs.mask).scatter(1, batch.positions, used)


@pytest.mark.parametrize("whole_word", [False, True])
@pytest.mark.parametrize(("length", "rate"), [(8, 0.15), (32, 0.15), (32, 0.4)])
def test_the_masking_rate_holds_and_no_special_token_is_picked(store, tokenizer, length, rate, whole_word):
    ids, picked = unmasked(draw(store, tokenizer, length=length, rate=rate, whole_word=whole_word))
    ordinary = ~torch.isin(ids, torch.tensor(list(tokenizer.special_ids.values())))
    assert not picked[~ordinary].any()
    assert picked[ordinary].float().mean() == pytest.approx(rate, abs=0.01)


def test_picked_tokens_are_masked_replaced_or_kept_80_10_10(store, tokenizer):
    batch = draw(store, tokenizer)
    used = batch.targets != IGNORED
    shown, truth = batch.inputs.ids.gather(1, batch.positions)[used], batch.targets[used]
    assert (shown == tokenizer.mask_id).float().mean() == pytest.approx(0.8, abs=0.015)
    assert (shown == truth).float().mean() == pytest.approx(0.1, abs=0.015)
    assert set(shown.tolist()) & set(tokenizer.special_ids.values()) == {tokenizer.mask_id}


@pytest.mark.parametrize("whole_word", [False, True])
def test_whole_word_masking_takes_a_word_entirely_or_not_at_all(store, tokenizer, whole_word):
    ids, picked = unmasked(draw(store, tokenizer, whole_word=whole_word))
    continues = torch.isin(ids, torch.tensor([tokenizer.backend.token_to_id(piece) for piece in ("##x", "##y")]))
    continues &= ids.roll(1, 1) > tokenizer.mask_id  # a row may start inside a word
    assert (picked == picked.roll(1, 1))[continues].all() == whole_word


def test_pairs_are_labelled_by_where_their_second_half_came_from(store, tokenizer):
    batch = draw(store, tokenizer, rows=400)
    assert batch.is_random.float().mean() == pytest.approx(0.5, abs=0.06)
    for ids, segments, is_random in zip(unmasked(batch)[0], batch.inputs.segments, batch.is_random, strict=True):
        pieces, split = [tokenizer.piece(id) for id in ids.tolist()], int((segments == 0).sum())
        assert (pieces[0], pieces[split - 2], pieces[split - 1], pieces[-1]) == ("[CLS]", ".", "[SEP]", "[SEP]")
        assert segments[split:].all()
        last = max(at for at in range(split) if pieces[at][0] == "d")
        assert pieces[split][0] == "d" and pieces[split + 1] != "s0"
        if is_random:
            assert pieces[split] != pieces[last]
        else:
            assert pieces[split : split + 2] == [pieces[last], f"s{int(pieces[last + 1][1:]) + 1}"]


def test_single_texts_are_running_text_from_the_start_of_a_sentence(store, tokenizer):
    batch = draw(store, tokenizer, rows=50, pairs=False)
    text = np.tile(store.training.tokens, 2).astype(np.uint8).tobytes()
    assert batch.is_random is None and not batch.inputs.segments.any()
    for row in unmasked(batch)[0].tolist():
        assert tokenizer.piece(row[1])[0] == "d"
        assert bytes(row[1:-1]) in text


def test_a_batch_depends_on_its_generator_alone(store, tokenizer):
    first, again, other = (draw(store, tokenizer, rows=8, seed=seed).inputs.ids for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_no_pick_need_be_left_unmasked(store, tokenizer):
    batch = draw(store, tokenizer, unmasked_share=0)
    used = batch.targets != IGNORED
    shown, truth = batch.inputs.ids.gather(1, batch.positions)[used], batch.targets[used]
    assert (shown == tokenizer.mask_id).float().mean() == pytest.approx(0.9, abs=0.015)
    assert (shown == truth).float().mean() < 0.015  # a replacement may be the piece itself


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("length", [6, 64])
def test_single_sentences_are_whole_or_cut_to_the_row_and_never_joined(store, tokenizer, seed, length):
    batch = draw(store, tokenizer, rows=20, length=length, pairs=False, seed=seed, single_sentences=True)
    (ids, picked), real, text = unmasked(batch), batch.inputs.mask, store.training
    assert 19 * length < ids.numel() <= 20 * length and (~real).sum() < len(real)
    assert not picked[~real].any() and (ids[~real] == tokenizer.pad_id).all()
    whole = [[id for id in one.tolist() if id != tokenizer.sep_id] for one in np.split(text.tokens, text.sentences[1:])]
    allowed = {tuple(one[at : at + length - 2]) for one in whole for at in range(0, len(one), length - 2)}
    for row, size in zip(ids.tolist(), real.sum(1).tolist(), strict=True):
        assert (row[0], row[size - 1]) == (tokenizer.cls_id, tokenizer.sep_id) and tuple(row[1 : size - 1]) in allowed
