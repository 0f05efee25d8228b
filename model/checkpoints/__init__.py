"""Models as Hugging Face folders, on disk or on the Hub."""

from bertology.model.checkpoints.checkpoint import Checkpoint, load_checkpoint, save_checkpoint

__all__ = ["Checkpoint", "load_checkpoint", "save_checkpoint"]
