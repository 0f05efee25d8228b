"""What each release promised, in a folder named for it. Later code may add to that, but not change it.

These tests use public names only, so that internals can move. `record.py` says how a folder is made.
"""

import json
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("v*/names.json"))


def recorded(kind):
    """Test parameters: (the release's folder, an entry's name, the entry) for each entry of `<kind>.json`."""
    return [
        pytest.param(release, name, entry, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, entry in json.loads((release / f"{kind}.json").read_text(encoding="utf-8")).items()
    ]
