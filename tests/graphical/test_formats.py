import re
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markova as mk
from markova.graphical import bif, uai
from tests.graphical.oracle import log_joint, random_field, random_grid, sprinkler

BIF = """network lawn { }
variable rain { type discrete [ 2 ] { no, yes }; }
variable soil { type discrete [ 3 ] { <5, Dry/Damp, 12+ }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( soil | rain ) {
  (yes) 0.1, 0.2, 0.7;
  (no) 0.6, 0.3, 1e-1;
}
"""
OLD_BIF = """// A lawn, as JavaBayes would write it
Network "lawn" { property "note = a; b { c" ; }
probability ( "soil" "rain" ) { table 0.6 0.1 0.3 0.2 0.1 0.7 ; }
variable "rain" { /* two
  states */ type discrete[2] { "no" "yes" }; property position = (1, 2) ; }
variable "soil" { property url http://example.org/; type discrete[3] { "<5" "Dry/Damp" "12+" }; }
probability ( "rain" ) { default .8 .2; }
"""
UAI = "MARKOV\n2\n2 3\n2\n2 1 0\n1 0\n\n6\n1 2\n3 4\n5 2e-05\n\n2\n1 1\n"


@pytest.fixture
def file(tmp_path):
    def written(text, name="model.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return written


@pytest.mark.parametrize(
    ("text", "encoding"), [(BIF, "utf-8"), (OLD_BIF, "utf-8-sig"), (BIF.replace("\n", "\r\n"), "utf-16")]
)
def test_bif(file, text, encoding):
    net = mk.BayesNet.read(file(text, encoding=encoding))
    assert net.states["soil"].tolist() == ["<5", "Dry/Damp", "12+"]
    assert_allclose(net.joint(["rain", "soil"]), [[0.48, 0.24, 0.08], [0.02, 0.04, 0.14]])


def test_printed_rounding_is_forgiven(file):
    net = mk.BayesNet.read(file(BIF.replace("0.1, 0.2, 0.7", "0.333, 0.333, 0.333")))
    assert_allclose(net.tables["soil"][1], 1 / 3)


def test_in_uai_the_last_variable_of_the_scope_changes_fastest(file):
    field = mk.MarkovField.read(file(UAI))
    assert_allclose(np.exp(log_joint(field)), [[1, 3, 5], [2, 4, 2e-5]])
    for text, expected in (
        ("1 1 2", {1: 2}),
        ("1\n1 1 2\n", {1: 2}),
        ("1\n2 0 1 1 0", {0: 1, 1: 0}),
        ("0", {}),
        ("1\n0", {}),
    ):
        assert field.read_evidence(file(text)) == expected
    for text, message in (("2 0 1 1", "cut off"), ("1 1 3", "from 0 to 2"), ("2 0 0 0 1", "two states")):
        with pytest.raises(mk.InputError, match=message):
            field.read_evidence(file(text))


@pytest.mark.parametrize("name", ["a.bif", "a.BIF.gz", "a.uai"])
def test_networks_come_back_bit_for_bit(tmp_path, name):
    states = {"a, b": ["x y", "//", "(é;"], "property": ["{", "table"]}
    odd = mk.BayesNet(
        {"a, b": [1 / 3, 2 / 3, 1e-300], ("a, b", "property"): np.eye(2)[[0, 1, 0]]}, states=states
    )
    for net in (sprinkler(), odd):
        net.write(tmp_path / name)
        again = mk.BayesNet.read(tmp_path / name)
        assert np.array_equal(log_joint(again), log_joint(net))
        assert name == "a.uai" or repr(again) == repr(net)


def test_fields_and_evidence_come_back(tmp_path):
    random = np.random.default_rng(0)
    for model in (random_field(random, zeros=0.1), random_grid(random, (2, 2), 2, weighted=True)):
        model.write(tmp_path / "a.uai")
        assert_allclose(log_joint(mk.MarkovField.read(tmp_path / "a.uai")), log_joint(model), atol=1e-12)
    sprinkler().write_evidence(tmp_path / "a.evid", {"wet": "yes"})
    assert (tmp_path / "a.evid").read_text() == "1 3 1\n"
    assert sprinkler().read_evidence(tmp_path / "a.evid") == {"wet": "yes"}
    with pytest.raises(mk.InputError, match="too large"):
        mk.MarkovField({"a": [0, -800]}, log=True).write(tmp_path / "a.uai")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BIF[:-12], "Line 5 .*cut off"),
        (BIF[: BIF.index("probability ( soil")], "no probabilities for 'soil'"),
        (BIF.replace("(yes)", "(maybe)"), "Line 6 .*'rain' has no state 'maybe'"),
        (BIF.replace("(yes)", "(no)"), "Line 7 .*given twice"),
        (BIF.replace("  (yes) 0.1, 0.2, 0.7;\n", ""), "Line 5 .*no probabilities given 'yes'"),
        (BIF.replace("| rain", "| snow"), "Line 5 .*no variable 'snow'"),
        (BIF.replace("0.2, 0.7", "-0.2, 1.1"), "Line 6 .*'-0.2' is not a probability"),
        (BIF.replace("0.2, 0.7", "0.2, 0.6"), "Line 6 .*sum to 0.9"),
        (BIF.replace("0.2, 0.7", "0.9"), "Line 6 .*needs 3 numbers here, not 2"),
        (BIF.replace("[ 3 ]", "[ 4 ]"), "Line 3 .*should have 4"),
        (BIF.replace("( rain ) { table", "( rain | soil ) { default"), "cycle: 'rain' → 'soil' → 'rain'"),
        (UAI[:-3], "Line 14 .*ends before the table of factor 1"),
        (UAI.replace("3 4", "3 -4"), "Line 10 .*'-4' in factor 0"),
        (UAI.replace("\n6\n", "\n5\n"), "Line 8 .*must be 6, not '5'"),
        (UAI.replace("2 1 0", "2 2 0"), "Line 5 .*from 0 to 1"),
        (UAI + "7", "Line 15 .*should end"),
        (UAI, "MarkovField.read"),
        (UAI.replace("MARKOV", "BAYES"), "2 tables.*MarkovField.read"),
        pytest.param("variable a {" + " property x" * 50_000, "Line 1 .*cut off", id="endless"),
        ("from,to\na,b\n", "neither"),
    ],
)
def test_errors_name_the_place(file, text, message):
    with pytest.raises(mk.InputError, match=message):
        mk.BayesNet.read(file(text))


@pytest.mark.parametrize("text", [BIF, OLD_BIF, UAI])
def test_mutations_give_a_model_or_an_input_error(text):
    random, pieces, read = np.random.default_rng(0), re.findall(r"[\w.]+|\W", text), 0
    spares = [
        *pieces,
        "-1",
        "nan",
        "inf",
        "1e999",
        "1e308",
        "9" * 30,
        "99999999",
        "0",
        '"',
        "\0",
        "²",
        "/*",
        "",
        "",
    ]
    for _ in range(1500):
        mutant = pieces[: random.integers(len(pieces)) + 1] if random.random() < 0.1 else pieces.copy()
        for _ in range(random.integers(1, 4)):
            mutant[random.integers(len(mutant))] = spares[random.integers(len(spares))]
        with suppress(mk.InputError):
            if text is UAI:
                model = mk.MarkovField._of(uai.parse("".join(mutant), "a.uai")[0])
            else:
                model = mk.BayesNet._of(bif.parse("".join(mutant), "a.bif"))
            assert [own.sum() for own in model.marginals().values()] == pytest.approx(
                [1] * len(model.variables)
            )
            read += 1
    assert read > 10


def test_tables_of_a_bayes_file_that_are_no_laws_stay_as_they_are(shared):
    path = shared / "mrf/uai/pedigree1.uai"
    assert mk.MarkovField.read(path).log_partition() == pytest.approx(-32.482957615, abs=1e-8)
    with pytest.raises(mk.InputError, match=r"not 1.*MarkovField.read"):
        mk.BayesNet.read(path)
