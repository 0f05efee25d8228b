"""What a model does, seen from outside: masked words, next sentences, and scores of sentences and minimal pairs."""

from bertology.workbench.behaviour.filling import fill_mask, next_sentence, predict_by_layer
from bertology.workbench.behaviour.likelihood import SentenceScores, score
from bertology.workbench.behaviour.minimal_pairs import MinimalPairScores, score_pairs
from bertology.workbench.behaviour.predictions import LayerPredictions, MaskPredictions, NextSentence

__all__ = [
    "LayerPredictions",
    "MaskPredictions",
    "MinimalPairScores",
    "NextSentence",
    "SentenceScores",
    "fill_mask",
    "next_sentence",
    "predict_by_layer",
    "score",
    "score_pairs",
]
