"""Readers of users' files and of public data. Each takes files, folders or catalogue names, and gives plain records."""

from bertology.workbench.data.bio import bio_spans, read_bio, read_tagged
from bertology.workbench.data.catalogue import DataSet, data_sets, fetch_data
from bertology.workbench.data.choices import read_choices
from bertology.workbench.data.conllu import read_conllu
from bertology.workbench.data.corpus import read_corpus, read_texts
from bertology.workbench.data.examples import is_senteval, read_examples, read_senteval
from bertology.workbench.data.glue import GLUE_TASKS, read_glue
from bertology.workbench.data.limits import MAX_UPLOAD_BYTES
from bertology.workbench.data.pairs import is_minimal_pairs, read_gap, read_minimal_pairs, read_wic
from bertology.workbench.data.sources import Source, Sources, data_hash, resolve
from bertology.workbench.data.splits import hold_out
from bertology.workbench.data.squad import read_squad
from bertology.workbench.data.structured import read_json, read_toml
from bertology.workbench.data.uploads import store_upload

__all__ = [
    "GLUE_TASKS",
    "MAX_UPLOAD_BYTES",
    "DataSet",
    "Source",
    "Sources",
    "bio_spans",
    "data_hash",
    "data_sets",
    "fetch_data",
    "hold_out",
    "is_minimal_pairs",
    "is_senteval",
    "read_bio",
    "read_choices",
    "read_conllu",
    "read_corpus",
    "read_examples",
    "read_gap",
    "read_glue",
    "read_json",
    "read_minimal_pairs",
    "read_senteval",
    "read_squad",
    "read_tagged",
    "read_texts",
    "read_toml",
    "read_wic",
    "resolve",
    "store_upload",
]
