"""A flag's first name means the same in every command, and its older names do what they did."""

import io
from collections import defaultdict

import pandas as pd
import pytest

from manual.commands import public_commands
from support.contract import CLOZE, PAIRS, TEXTS

# Each of these was released with two meanings or more, so none may be the only way to one.
AMBIGUOUS = ("--limit", "--sentence", "--pairs")


@pytest.fixture
def rows(cli, tiny_folder, tmp_path):
    def run(command, table, *flags):
        table.assign(row=range(len(table))).to_csv(path := tmp_path / "data.csv", index=False)
        data = ["--data", path] if command == "intervene" else [path]
        finished = cli(command, tiny_folder(), *data, *flags, "--format", "csv")
        return pd.read_csv(io.StringIO(finished.out)) if finished.status == 0 else finished.err

    return run


def test_ambiguous_flags_are_only_older_names_and_a_switch_is_one_in_every_command():
    switches, older = defaultdict(set), {}
    for command in public_commands():
        for flag in command.flags:
            if flag.name in AMBIGUOUS:
                assert flag.meaning.startswith("An older name of --"), (command.name, flag.name)
            elif not flag.is_argument:
                switches[flag.name].add(flag.written.split()[-1].startswith("-"))
                older |= dict.fromkeys(flag.written.replace(",", "").split()[1:], command.name)
    assert [name for name, sorts in switches.items() if len(sorts) > 1] == []
    assert set(AMBIGUOUS) <= older.keys()


def test_first_takes_the_first_rows(rows):
    assert list(rows("cloze", CLOZE, "--first", 3)["row"]) == [0, 1, 2]
    assert list(rows("score", TEXTS, "--first", 3)["row"]) == [0, 1, 2]


@pytest.mark.parametrize("command", ["score", "score-pairs"])
def test_first_of_each_takes_as_many_from_every_paradigm(command, rows):
    table = PAIRS.assign(paradigm=["a"] * 6 + ["b"] * 4)
    for flag in ("--first-of-each", "--limit"):
        assert list(rows(command, table, flag, 3, "--by", "paradigm")["pairs"]) == [3, 3, 6]


def test_subsample_draws_rows_by_the_seed(rows):
    def drawn(*flags):
        return list(rows("intervene", CLOZE, "--ablate-heads", "1-1", "--by", "row", *flags)["row"])

    assert len(drawn("--subsample", 3)) == 3
    assert drawn("--subsample", 3) == drawn("--limit", 3) != drawn("--subsample", 3, "--seed", 1)


def test_score_refuses_the_name_that_would_mean_something_else(rows):
    assert "give --first-of-each" in rows("score", PAIRS, "--first", 3)
    assert "give --first." in rows("score", TEXTS, "--first-of-each", 3)
    assert "not both" in rows("score", TEXTS, "--first", 3, "--limit", 2)


@pytest.mark.parametrize("flag", ["--heads", "--ablate"])
def test_every_name_for_the_ablated_heads_heeds_reference_and_scale(flag, cli, tiny_folder, tmp_path):
    TEXTS.to_csv(texts := tmp_path / "texts.csv", index=False)
    start = ["intervene", tiny_folder(), "the [MASK] sleeps", "--target", "cat", "--format", "csv"]
    ways = [[], ["--reference", texts], ["--scale", 0.5]]
    found = [cli(*start, flag, "1-1", *way).out for way in ways]
    assert found == [cli(*start, "--ablate-heads", "1-1", *way).out for way in ways] and len(set(found)) == 3


@pytest.mark.parametrize("second", ["--ablate-heads", "--heads", "--ablate"])
def test_a_flag_of_one_value_that_is_given_twice_says_which_counts(second, cli, tiny_folder):
    start = ["intervene", tiny_folder(), "the cat [MASK] here", "--target", "is", "--format", "csv"]
    twice, once = cli(*start, "--ablate-heads", "1-1", second, "2-2"), cli(*start, "--ablate-heads", "2-2")
    assert twice.out == once.out and "given 2 times and takes one value, so only '2-2' counts" in twice.err
    assert "times" not in once.err + cli("fill", tiny_folder(), "a [MASK]", "--word", "cat", "--list-word", "dog").err


@pytest.mark.parametrize("command", [["data", "list"], ["data", "show", PAIRS], ["run", "absent.toml"]])
def test_the_commands_that_are_no_analyses_say_so_too(command, cli):
    assert "only 'csv' counts" in cli(*command, "--format", "json", "--format", "csv").err
