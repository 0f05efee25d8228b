"""BERT, its hook sites, task heads, tokenizer, checkpoints and the trainer.

The names in ``__init__.pyi`` are public and load on first use. Everything else is internal.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
