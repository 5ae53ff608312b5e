import csv
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk
from tests.pomdp.problems import LAMP_XML, TIGER_TEXT, tiger


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "model.txt").write_text(text, "utf-8")
        return mk.POMDP.read(tmp_path / "model.txt", **options)

    return from_text


def assert_same(one, other, names=("transitions", "emissions")):
    for name in names:
        for ours, theirs in zip(getattr(one, name), getattr(other, name), strict=True):
            assert abs(sparse.csr_array(ours) - sparse.csr_array(theirs)).max() <= 1e-15
    for name in ("states", "actions", "rewards", "start", "discount", "costs", "visible"):
        assert_array_equal(getattr(one, name), getattr(other, name))


def test_a_file_equals_its_arrays(read):
    assert_same(read(TIGER_TEXT), tiger())
    assert read(TIGER_TEXT, discount=0.5).discount == 0.5


def test_rewards_as_a_row_and_as_a_matrix(read):
    pomdp = read(TIGER_TEXT + "R: listen : left : left 2 4\nR: open-left : right\n1 2\n3 6\n")
    assert_allclose(pomdp.rewards, [[0.85 * 2 + 0.15 * 4, -100, 10], [-1, 3, -100]])


def test_rows_that_miss_one_by_their_rounding_are_read(read):
    assert_allclose(read(TIGER_TEXT.replace("0.85 0.15", "0.850005 0.15")).emissions[0].sum(axis=1), 1, 1e-15)


def test_a_factored_file_is_the_product_of_its_tables(read):
    pomdp = read(LAMP_XML)
    assert pomdp.states.tolist() == ["hall_s0", "hall_s1", "den_s0", "den_s1"]
    assert pomdp.visible.tolist() == ["hall", "hall", "den", "den"]
    assert_allclose(pomdp.start, np.kron([0.5, 0.5], [0.25, 0.75]))
    assert_allclose(pomdp.transitions, [np.eye(4), np.kron([[0.2, 0.8], [0.9, 0.1]], np.eye(2))])
    assert_allclose(pomdp.emissions[1], [[1, 0], [1, 0], [1, 0], [0.3, 0.7]])
    assert_allclose(pomdp.rewards, [[0, 0], [0, 0.8 * 0.7], [-3, -3], [2.7, 2 + 0.1 * 0.7]])


def test_a_written_file_keeps_what_the_agent_sees(read, tmp_path):
    pomdp = read(LAMP_XML)
    pomdp.write(tmp_path / "lamp.pomdp.gz")
    again = mk.POMDP.read(tmp_path / "lamp.pomdp.gz")
    assert_same(again, pomdp, ["transitions"])
    assert again.solve(horizon=4, gap=0).lower == pytest.approx(pomdp.solve(horizon=4, gap=0).lower)


def test_every_shared_file_opens_and_survives_writing(shared, tmp_path):
    for row in csv.DictReader((shared / "pomdp" / "models.csv").read_text().splitlines()):
        if not row["observations"]:
            with pytest.raises(mk.InputError, match=r"MDP\.read"):
                mk.POMDP.read(shared / "pomdp" / row["file"])
            continue
        pomdp = mk.POMDP.read(shared / "pomdp" / row["file"])
        for noun in ("states", "actions", "observations"):
            assert len(getattr(pomdp, noun)) == int(row[noun]), row["file"]
        assert (pomdp.discount, pomdp.costs) == (float(row["discount"]), row["values"] == "cost")
        pomdp.write(tmp_path / "again.pomdp")
        assert_same(mk.POMDP.read(tmp_path / "again.pomdp"), pomdp)


def test_both_formats_give_the_same_tiger(shared):
    text, xml = (mk.POMDP.read(shared / "pomdp" / f"tiger.{end}") for end in ("pomdp", "pomdpx"))
    for name in ("transitions", "emissions", "rewards", "start"):
        assert_allclose(getattr(text, name), getattr(xml, name))


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (TIGER_TEXT, "0.15 0.85", "0.15 O.85", "line 12 "),
        (TIGER_TEXT, "R: listen", "R: lisen", "line 13 .*Unknown action"),
        (TIGER_TEXT, "0.15 0.85", "0.15 0.8", "'listen' on reaching state 'right' sum to 0.95"),
        (TIGER_TEXT, "states: left right", "states: 99999999999", "line 4 "),
        (TIGER_TEXT, "discount: 0.95", "", "gives no discount"),
        ("discount: 0.9 states: 9000000 actions: 5 observations: 2", "", "", "45,000,000 rows"),
        ("discount: 0.9 states: 900000 actions: 1 observations: 2 T: * uniform", "", "", "the limit"),
        (LAMP_XML, "</ObsFunction>", "</Obs>", "line 28 .*not well formed"),
        (LAMP_XML, "0.3 0.7", "0.3 0.6", "line 25 .*room_1 = den, lamp_1 = s1 sum to 0.9"),
        (LAMP_XML, "den s1 -", "attic s1 -", "line 27 .*no value 'attic'"),
        (LAMP_XML, "<NumValues>2", "<NumValues>2000000000", "too large"),
        (LAMP_XML, "<pomdpx ", '<!DOCTYPE pomdpx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><pomdpx ', "DOCTYPE"),
        (LAMP_XML, "<pomdpx ", '<!DOCTYPE pomdpx [<!ENTITY a SYSTEM "model.txt">]><pomdpx ', "DOCTYPE"),
        (LAMP_XML, "0.9</Discount>", "<a>" * 500, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, old, new, message):
    with pytest.raises(mk.InputError, match=message):
        read(text.replace(old, new))


@pytest.mark.parametrize("text", [TIGER_TEXT, LAMP_XML], ids=["pomdp", "pomdpx"])
def test_mutations_give_a_model_or_an_input_error(text):
    random, words = np.random.default_rng(0), re.findall(r"\s+|[\w.-]+|.", text)
    strays = ["", "-1", "1e308", "-1e308", "1e999", "nan", "0", "*", "-", "reset", "start:", "null", "\0"]
    refused = 0
    for _ in range(600):
        changed = list(words)
        for place in random.integers(len(words), size=random.integers(1, 3)):
            pool = words if random.random() < 0.5 else strays
            changed[place] = pool[random.integers(len(pool))]
        try:
            pomdp = mk.POMDP._from_text("".join(changed), "model", None)
        except mk.InputError:
            refused += 1
        else:
            assert_allclose(np.sum(pomdp.transitions, axis=2), 1)
    assert 0 < refused < 600
