"""Models by Hub name. One that is already in the Hub's cache loads with no request at all."""

import io
from contextvars import copy_context
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from tqdm import tqdm

from bertology.model.checkpoints.settings import read_config
from bertology.model.checkpoints.weights import WEIGHT_FILES, weight_files
from bertology.model.errors import BertologyError
from bertology.model.progress import report
from bertology.model.storage import read_json


class _Progress(tqdm):  # type: ignore[misc]
    """Passes the library's progress on to ours, from whichever thread it comes."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._context = copy_context()
        options.pop("name", None)
        super().__init__(*arguments, **{**options, "file": io.StringIO(), "disable": False})

    def display(self, *_: Any, **__: Any) -> None:
        if self.total:
            self._context.copy().run(report, "Downloading the model", self.n, self.total, f"{self.total / 1e6:.0f} MB")


def hub_folder(name: str) -> Path:
    """The local folder of a Hub model, downloaded if need be."""
    try:
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_complete(folder := Path(cached).parent):
            return folder
        return _download(name)
    except BertologyError:
        raise
    except errors.HFValidationError:
        raise BertologyError(f"There is no folder {name!r}, and that is not the name of a Hub model either.") from None
    except Exception as error:  # the library passes on the errors of whichever HTTP client it uses
        if _status(error) in (401, 403, 404):
            raise BertologyError(
                f"There is no folder {name!r}, and the Hugging Face Hub has no such model that you may read. "
                "Check the spelling; for a private or gated model, set HF_TOKEN."
            ) from error
        if isinstance(error, OSError) and error.errno:
            raise BertologyError(f"Cannot download {name}: {error.strerror}.") from error
        raise BertologyError(
            f"There is no folder {name!r}, it is not in the Hub's cache, and the Hugging Face Hub cannot be reached. "
            "Check the connection, or give the folder of a downloaded model."
        ) from error


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error. Its type will not do: mirrors leave out the headers that decide the type."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or _status(error.__cause__)


def _is_complete(folder: Path) -> bool:
    weights = weight_files(folder)
    has_tokenizer = (folder / "tokenizer.json").is_file() or (folder / "vocab.txt").is_file()
    return has_tokenizer and bool(weights) and all(path.is_file() for path in weights)


def _download(name: str) -> Path:
    def fetch(file: str) -> bool:
        try:
            hub.hf_hub_download(name, file, tqdm_class=_Progress)
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
            if _status(error) != 404:
                raise
            return False
        return True

    # One plain request first: a download would retry an unreachable Hub for half a minute, logging each try.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    config = Path(hub.hf_hub_download(name, "config.json", tqdm_class=_Progress))
    read_config(read_json(config), name)  # refuse another architecture before its weights come down
    # The weights come last, so that a folder which has them has everything.
    fetch("tokenizer_config.json")
    if not fetch("tokenizer.json"):
        fetch("added_tokens.json")
        fetch("vocab.txt")
    if any(map(fetch, WEIGHT_FILES)):
        for shard in weight_files(config.parent):
            if not shard.is_file():
                fetch(shard.name)
    return config.parent
