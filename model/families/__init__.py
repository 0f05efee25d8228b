"""One file for each family of models: its settings, its tensors' names, and the parts that it has of its own."""

from bertology.model.families.albert import Albert
from bertology.model.families.bert import Family
from bertology.model.families.distilbert import DistilBert
from bertology.model.families.electra import Electra
from bertology.model.families.gpt2 import Gpt2
from bertology.model.families.modernbert import ModernBert
from bertology.model.families.mpnet import MpNet
from bertology.model.families.roberta import Roberta, XlmRoberta

BY_NAME: dict[str, Family] = {
    kind.name: kind() for kind in (Family, DistilBert, Roberta, XlmRoberta, ModernBert, Albert, MpNet, Electra, Gpt2)
}

__all__ = ["BY_NAME", "Family"]
