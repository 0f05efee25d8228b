"""Files that other libraries put beside a model, and that change what the model is."""

from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.model.storage import read_json

ADAPTER_FILE = "adapter_config.json"  # PEFT's
MODULES_FILE = "modules.json"  # sentence-transformers'

MERGE_ADVICE = "To analyse the adapted model, merge the adapter into the weights (merge_and_unload in PEFT)."


def check_adapter(folder: Path, source: object) -> None:
    if not (path := folder / ADAPTER_FILE).is_file():
        return
    if not (folder / "config.json").is_file():
        base = read_json(path).get("base_model_name_or_path") or "another model"
        raise BertologyError(f"{source} is not a whole model, but an adapter for {base}. {MERGE_ADVICE}")
    notify(
        f"{source} has an {ADAPTER_FILE}. The adapter is not applied, so results are the base model's. {MERGE_ADVICE}"
    )
