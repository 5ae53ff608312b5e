import csv
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import markova as mk
from markova.data.files import read_text
from markova.mdp.cassandra import parse
from markova.mdp.cassandra_rules import ANY, Rules
from tests.mdp import worlds

FOREST = """# a forest
discount: 0.96
values: reward
states: young grown old
actions: wait cut
start: old

T: * identity
T: wait
0.1 0.9 0
0.1 0 0.9
0.1 0 0.9
T: cut : * reset
T: cut : * 1 0 0
R: wait : old : * 4
R: cut : 1 : * : * 1
R: cut : old
2 9 9
"""


def read(tmp_path, text):
    (tmp_path / "m.mdp").write_text(text, "utf-8")
    return mk.MDP.read(tmp_path / "m.mdp")


def test_later_rules_overwrite_earlier_ones(tmp_path):
    mdp = read(tmp_path, FOREST)
    assert_allclose(mdp.transitions, [worlds.WAIT, worlds.CUT])
    assert_allclose(mdp.rewards, worlds.FOREST_REWARDS)
    assert mdp.solve().value == pytest.approx(82.1056)


def test_costs_are_minimised(tmp_path):
    solution = read(tmp_path, FOREST.replace("reward", "cost")).solve()
    assert list(solution.policy) == ["cut"] * 3
    assert_allclose(solution.values, [0, 1, 2], atol=1e-6)


def test_written_files_read_back(tmp_path):
    lake = [(s, a, t, 0.5, s + t / 3) for s in range(2) for a in "ab" for t in (s, s + 1)]
    for mdp in (read(tmp_path, FOREST), mk.MDP.from_table(lake, discount=0.9, terminal=True)):
        mdp.write(tmp_path / "w.mdp.gz")
        assert_allclose(mk.MDP.read(tmp_path / "w.mdp.gz").solve().values, mdp.solve().values, atol=2e-6)
    with pytest.raises(mk.InputError, match="State 'B' lacks an action"):
        worlds.taxicab().write(tmp_path / "w.mdp")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.96", "1.5", "line 2"),
        ("young grown old", "99999999999", "line 4"),
        ("0.1 0 0.9\nT", "0.1 0\nT", "line 9.*9 numbers"),
        ("wait : old", "wait : olde", "line 15.*'olde'"),
        ("* 4", "* 4,5", "line 15.*decimal point"),
        ("* 1 0 0", "* 0.5 0 0", "'cut' in state 'young' sum to 0.5"),
        ("start:", "observations: 1\nstart:", "is a POMDP"),
    ],
)
def test_an_error_names_its_line_or_state(tmp_path, old, new, message):
    with pytest.raises(mk.InputError, match=message):
        read(tmp_path, FOREST.replace(old, new))


def test_mutations_give_a_model_or_an_input_error(tmp_path):
    rng, words, opened = np.random.default_rng(0), FOREST.replace("\n", " \n ").split(" "), 0
    for _ in range(300):
        changed = list(words)
        changed[rng.integers(len(words))] = rng.choice([*words, "", "1e999", "-1", "uniform", "O:", "nan"])
        try:
            opened += len(read(tmp_path, " ".join(changed)).states) > 0
        except mk.InputError:
            continue
    assert 10 < opened < 290


@given(
    st.lists(st.tuples(st.lists(st.integers(ANY, 2), min_size=1, max_size=3), st.integers(0, 3)), max_size=12)
)
def test_rules_are_assignments_to_slices(assignments):
    rules, table = Rules((3, 3, 3)), np.zeros((3, 3, 3))
    for pattern, value in assignments:
        rules.set(pattern, value)
        table[tuple(slice(None) if at == ANY else at for at in pattern)] = value
    cells, values = rules.nonzero()
    assert_array_equal(cells, np.nonzero(table))
    assert_array_equal(values, table[table != 0])


def test_the_fields_files(shared):
    folder = shared / "pomdp"
    assert mk.MDP.read(folder / "term3.mdp").solve().value == pytest.approx(15.789, abs=1e-3)
    assert_allclose(
        mk.MDP.read(folder / "corner.mdp").solve().values, np.array([0, -0.8, -0.8, 0]) / 0.81, atol=1e-6
    )
    for row in csv.DictReader((folder / "models.csv").read_text().splitlines()):
        if row["file"].endswith(".pomdp"):
            file = parse(read_text(folder / row["file"]), row["file"])
            assert file.emissions.shape == tuple(
                int(row[name]) for name in ("actions", "states", "observations")
            )
            for rules in (file.transitions, file.emissions):
                (action, state, _), chances = rules.nonzero()
                assert_allclose(np.bincount(action * len(file.states) + state, chances), 1, atol=1e-5)


WORDS = st.sampled_from(
    [":", "T", "R", "o", "t", "*", "0", "2", "+1", "old", "wait", "1e-1", "nan", "1_0", ""]
)


@given(st.lists(st.tuples(st.integers(0, 200), WORDS), max_size=2), st.booleans())
def test_rules_read_in_bulk_give_the_same_tables_and_errors(slips, observed):
    header = "states: young t old actions: wait cut " + "observations: 2 " * observed
    rules = """T : * : * : young 1 T : wait : t : old .5 t : 0 : 1 : 0 5e-1 R : cut : old : * : * -2
        T : cut identity T : cut : old : 2 1 R : wait : t : * : * +4 """
    rules += "O : * : * : 1 1 R : 1 : 0 : 0 : 1 3" if observed else "R : 1 : 0 : 0 3"
    words = rules.split()
    for place, word in slips:
        words[place % len(words)] = word

    def outcome(many):
        with mock.patch("markova.mdp.cassandra._MANY_WORDS", many):
            try:
                file = parse(header + "\n".join(words), "m")
            except mk.InputError as error:
                return str(error)
        tables = file.transitions, file.emissions, file.rewards
        return [table.at(*np.indices(table.shape).reshape(len(table.shape), -1)).tolist() for table in tables]

    assert outcome(0) == outcome(10**9)
