from .activations import Activations, Passage, cache_size, clear_cache
from .estimators import LinearProbe, MLPNumberProbe, MLPProbe, RidgeProbe, ThresholdProbe
from .geometry import linear_cka
from .records import Coreference, Mention, MinimalPair, SensePair

__all__ = [
    "Activations",
    "Coreference",
    "LinearProbe",
    "MLPNumberProbe",
    "MLPProbe",
    "Mention",
    "MinimalPair",
    "Passage",
    "RidgeProbe",
    "SensePair",
    "ThresholdProbe",
    "cache_size",
    "clear_cache",
    "linear_cka",
]
