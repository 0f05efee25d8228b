import pytest

from bertology.model.errors import collect_notices
from bertology.model.text.unknown import note_unknown_share

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.mark.parametrize(
    ("unknown", "pieces", "said"),
    [(1, 1, "100%"), (3, 8, "37.5%"), (11, 100, "11%"), (1, 4, None), (70, 1000, None), (0, 0, None)],
)
def test_a_large_share_of_unknown_pieces_is_said_and_an_odd_one_is_not(unknown, pieces, said):
    with collect_notices() as notices:
        note_unknown_share(unknown, pieces)
    assert [notice.split()[0] for notice in notices] == [said] * bool(said)
