"""Models by Hub name. One that is whole in the Hub's cache loads with no request at all."""

from collections.abc import Iterable
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from bertology.model.checkpoints.companions import ADAPTER_FILE, MODULES_FILE, check_adapter
from bertology.model.checkpoints.downloads import download
from bertology.model.checkpoints.sentence_files import files_to_fetch
from bertology.model.checkpoints.settings import read_config
from bertology.model.checkpoints.weights import WEIGHT_FILES, weight_files
from bertology.model.errors import BertologyError, notify
from bertology.model.storage import read_json, write_bytes
from bertology.model.text.vocabulary import ADDED_TOKEN_FILES, VOCABULARY_FILES, read_settings, vocabulary_files

# A model loads without these, but not as the same model.
_OPTIONAL = ("tokenizer_config.json", "tokenizer.json", *ADDED_TOKEN_FILES, ADAPTER_FILE, MODULES_FILE)


def hub_folder(name: str, revision: str | None = None) -> Path:
    """The local folder of a Hub model, downloaded if need be. By default the revision is the main branch."""
    try:
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    except errors.HFValidationError:
        raise BertologyError(f"There is no folder {name!r}, and that is not the name of a Hub model either.") from None
    folder = Path(config).parent if isinstance(config, str) else None
    if folder is None or not _is_usable(folder):
        return _reaching(name, revision, folder)
    if _unasked(folder, _OPTIONAL) or unfetched(folder):
        try:
            _reaching(name, revision, folder)
        except BertologyError:  # a refusal of the model itself comes again on loading
            # tokenizer.json repeats what the files of added tokens say.
            needed = ("tokenizer_config.json", *ADDED_TOKEN_FILES * (not (folder / "tokenizer.json").is_file()))
            if unknown := _unasked(folder, needed):
                notify(
                    f"The Hub's cache has no {' or '.join(unknown)} for {name}, and the Hub cannot be asked. "
                    "If the model has such a file, texts may be split otherwise than it says."
                )
    return folder


def unfetched(folder: Path) -> tuple[str, ...]:
    """The files of a sentence encoder that are still to be asked for."""
    lacking = [group for group in files_to_fetch(folder) if not any((folder / name).is_file() for name in group)]
    return tuple(name for group in lacking for name in _unasked(folder, group))


def _reaching(name: str, revision: str | None, cached: Path | None) -> Path:
    """`_download`, with its failures put into words."""
    try:
        return _download(name, revision, cached)
    except BertologyError:
        raise
    except Exception as error:  # the library passes on the errors of whichever HTTP client it uses
        if _status(error) in (401, 403, 404):
            if revision and not cached and (isinstance(error, errors.RevisionNotFoundError) or _is_on_the_hub(name)):
                raise BertologyError(
                    f"{name} is on the Hugging Face Hub, but has no revision {revision!r} that holds a model. "
                    "Give one of its branches, tags or commits."
                ) from error
            raise BertologyError(
                f"There is no folder {name!r}, and the Hugging Face Hub has no such model that you may read. "
                "Check the spelling; for a private or gated model, set HF_TOKEN."
            ) from error
        if isinstance(error, OSError) and error.errno:
            raise BertologyError(f"Cannot download {name}: {error.strerror}.") from error
        asked = f"{name}@{revision}" if revision else name
        raise BertologyError(
            f"Cannot download {asked}: there is no network, or the Hugging Face Hub cannot be reached. There is no "
            "folder of that name either. Check the connection, or give the folder of a downloaded model."
        ) from error


def _is_on_the_hub(name: str) -> bool:
    try:
        _metadata(name, "config.json", None)
    except Exception:  # whatever the reason, the caller's own error is then the one to give
        return False
    return True


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error. Its type will not do: mirrors leave out the headers that decide the type."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or _status(error.__cause__)


def _is_usable(folder: Path) -> bool:
    weights = weight_files(folder)
    return bool(vocabulary_files(folder)) and bool(weights) and all(path.is_file() for path in weights)


def _unasked(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of these files that the cache neither holds nor knows the model to lack."""
    return [name for name in names if not (folder / name).is_file() and not _absence(folder, name).is_file()]


def _absence(folder: Path, name: str) -> Path:
    """Where the Hub's cache records that this revision has no such file."""
    return folder.parents[1] / ".no_exist" / folder.name / name


def _download(name: str, asked: str | None, cached: Path | None) -> Path:
    """Fetch whatever the cache lacks. A revision that it holds in part is completed, not replaced."""

    def fetch(file: str) -> bool:
        try:
            download(name, file, revision)
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
            if _status(error) != 404:
                raise
            write_bytes(_absence(folder, file), b"")  # the library does so only on the Hub's own kind of 404
            return False
        return True

    def first(file: str) -> Path:
        return download(name, file, asked).parent

    # One plain request first: a download would retry an unreachable Hub for half a minute, logging each try.
    try:
        latest = _metadata(name, "config.json", asked).commit_hash
    except errors.HfHubHTTPError as error:
        if _status(error) == 404 and not cached:
            _metadata(name, ADAPTER_FILE, asked)
            check_adapter(first(ADAPTER_FILE), name)
        raise
    revision = cached.name if cached and cached.name != latest else asked
    folder = cached or first("config.json")
    # Another architecture or tokenizer is refused before its weights come down.
    read_config(read_json(folder / "config.json"), name)
    for file in _unasked(folder, _OPTIONAL):
        fetch(file)
    read_settings(folder, name)
    if not (folder / "tokenizer.json").is_file():
        any(all(map(fetch, files)) for files in VOCABULARY_FILES[1:])
    if weight_files(folder) or any(map(fetch, WEIGHT_FILES)):
        for shard in weight_files(folder):
            if not shard.is_file():
                fetch(shard.name)
    for group in files_to_fetch(folder):
        if not any((folder / file).is_file() for file in group):
            any(map(fetch, _unasked(folder, group)))
    return folder


def _metadata(name: str, file: str, revision: str | None) -> hub.HfFileMetadata:
    address = hub.hf_hub_url(name, file, revision=revision)
    return hub.get_hf_file_metadata(address, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
