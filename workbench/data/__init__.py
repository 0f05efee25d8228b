"""The one way in. Every reader takes all that `Data` does, and gives plain records."""

from bertology.probes.splits import hold_out
from bertology.workbench.data.catalogue import DataSet, data_sets, fetch_data
from bertology.workbench.data.choices import read_choices
from bertology.workbench.data.corpus import read_corpus
from bertology.workbench.data.data import Columns, Data, DataLike
from bertology.workbench.data.examples import is_senteval, read_examples, read_senteval
from bertology.workbench.data.glue import read_glue
from bertology.workbench.data.limits import MAX_UPLOAD_BYTES
from bertology.workbench.data.minimal_pairs import is_minimal_pairs, read_minimal_pairs
from bertology.workbench.data.sentences import read_bio, read_conllu, read_tagged
from bertology.workbench.data.sources import Source, Sources, data_hash, resolve
from bertology.workbench.data.span_pairs import read_gap, read_wic
from bertology.workbench.data.squad import read_squad
from bertology.workbench.data.structured import read_json, read_toml
from bertology.workbench.data.texts import TEXTS, read_texts, text_records
from bertology.workbench.data.uploads import store_upload

__all__ = [
    "MAX_UPLOAD_BYTES",
    "TEXTS",
    "Columns",
    "Data",
    "DataLike",
    "DataSet",
    "Source",
    "Sources",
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
    "text_records",
]
