import pytest

from bertology.model.errors import show_notices


@pytest.fixture
def write(tmp_path):
    """`write("a.csv", "text or bytes")`: the path of a new file with exactly that content."""

    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


@pytest.fixture(autouse=True)
def notices():
    found = []
    with show_notices(found.append):
        yield found
