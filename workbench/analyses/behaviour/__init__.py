"""What a model does, seen from outside: masked words, cloze tables, next sentences, and scores of sentences."""

from bertology.workbench.analyses.behaviour.cloze import cloze
from bertology.workbench.analyses.behaviour.cloze_result import ClozeScores
from bertology.workbench.analyses.behaviour.filling import fill_mask, next_sentence, predict_by_layer
from bertology.workbench.analyses.behaviour.likelihood import SentenceScores, score
from bertology.workbench.analyses.behaviour.minimal_pairs import MinimalPairScores, score_pairs
from bertology.workbench.analyses.behaviour.predictions import LayerPredictions, MaskPredictions, NextSentence
from bertology.workbench.analyses.behaviour.reading import read_layers, read_masks, read_next_sentence
from bertology.workbench.analyses.behaviour.regions import RegionScores, score_regions
from bertology.workbench.analyses.behaviour.replaced import ReplacedTokens, replaced_tokens

__all__ = [
    "ClozeScores",
    "LayerPredictions",
    "MaskPredictions",
    "MinimalPairScores",
    "NextSentence",
    "RegionScores",
    "ReplacedTokens",
    "SentenceScores",
    "cloze",
    "fill_mask",
    "next_sentence",
    "predict_by_layer",
    "read_layers",
    "read_masks",
    "read_next_sentence",
    "replaced_tokens",
    "score",
    "score_pairs",
    "score_regions",
]
