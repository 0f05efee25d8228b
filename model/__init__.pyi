from .bert import Bert
from .checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from .config import BertConfig
from .errors import BertologyError, BertologyWarning, show_notices
from .hooks import DescribedHook, Hook, HookContext, Hooks
from .progress import show_progress
from .records import Answer, Document, Example, MultipleChoice, Question, Sentence
from .sites import Head
from .snapshots import list_snapshots
from .text.alignment import Alignment
from .text.batch import Batch
from .text.tokenizer import Tokenizer

__all__ = [
    "Alignment",
    "Answer",
    "Batch",
    "Bert",
    "BertConfig",
    "BertologyError",
    "BertologyWarning",
    "Checkpoint",
    "DescribedHook",
    "Document",
    "Example",
    "Head",
    "Hook",
    "HookContext",
    "Hooks",
    "MultipleChoice",
    "Question",
    "Sentence",
    "Tokenizer",
    "list_snapshots",
    "load_checkpoint",
    "save_checkpoint",
    "show_notices",
    "show_progress",
]
