"""Files read in parts give what they give when read whole."""

import gzip
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.cli import cluster
from markova.data import blocks, parted
from markova.data.parts import folded
from markova.engines.grams import END, START, count_grams, total_grams
from markova.text import corpus

pytestmark = pytest.mark.usefixtures("small_blocks")
VISITS = {"value": "page", "id": "user", "time": "at"}


def both(path, **columns):
    data = mk.read_sequences(path, **columns, stream=True)
    assert len(data.parts) > 1
    return data, mk.read_sequences(path, **columns, stream=False)


def written(frame, path):
    if path.suffix == "":
        path.mkdir()
        for number, rows in enumerate(frame.iter_slices(len(frame) // 11)):
            rows.write_parquet(path / f"part.{number}.parquet")
        frame.clear().write_parquet(path / "part.99.parquet")
        (path / "_SUCCESS").write_text("done")
    elif path.suffix == ".parquet":
        frame.write_parquet(path, row_group_size=300)
    else:
        text = frame.write_csv().encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


@given(st.integers(1, 200))
def test_folding_keeps_the_order_and_adds_few_at_a_time(count):
    def add(some):
        assert 2 <= len(some) <= 8
        return [item for own in some for item in own]

    assert folded(([number] for number in range(count)), add) == list(range(count))


@pytest.mark.parametrize("name", ["folder", "log.parquet", "log.csv", "log.csv.gz"])
def test_chains(name, log, same, tmp_path):
    frame = log(150)
    data = both(written(frame, tmp_path / name), **VISITS, weight="share")[0]
    whole = mk.read_sequences(frame, **VISITS, weight="share")
    assert (len(data), data.steps, data.ids.tolist()) == (150, len(frame), whole.ids.tolist())
    chain = mk.MarkovChain.fit(whole, end="exit", prior=0.1)
    assert chain.states.tolist() == ["cart", "home", "page 2", "page 10", "rare", "exit"]
    same(mk.MarkovChain.fit(data, end="exit", prior=0.1), chain)
    weights = np.arange(150.0)
    same(chain.log_likelihood(data, weights=weights), chain.log_likelihood(whole, weights=weights))
    for order in (0, 3, "auto", "variable"):
        same(*(mk.HigherOrderChain.fit(own, order=order) for own in (data, whole)))
    same(chain.markov_test(data), chain.markov_test(whole))  # this one needs it all in memory


@pytest.mark.parametrize("rows", [2, 3, 50])
def test_one_sequence_remembers_across_cuts(rows, log, same, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", rows)
    frame = log(8).with_row_index("tick")
    data, whole = both(written(frame, tmp_path / "one.parquet"), value="page", time="tick")
    same(*(mk.MarkovChain.fit(own, end="exit") for own in (data, whole)))
    same(*(mk.HigherOrderChain.fit(own, order=4, end="exit") for own in (data, whole)))
    unsorted = mk.read_sequences(tmp_path / "one.parquet", value="page", time="at", stream=True)
    same(*map(mk.MarkovChain.fit, (unsorted, mk.read_sequences(frame, value="page", time="at"))))


def test_a_wide_table(same, tmp_path):
    steps = np.random.default_rng(0).choice(["a", "b", "c"], (1500, 4))
    data, whole = both(written(pl.DataFrame(steps), tmp_path / "wide.csv"), steps="column_0:column_3")
    same(*map(mk.MarkovChain.fit, (data, whole)))


def test_the_whole_column_says_whether_a_label_is_a_number(tmp_path):
    (tmp_path / "codes.csv").write_text("state\n" + "1\n2\nNA\n" * 3000 + "007\n1\n")
    data, whole = both(tmp_path / "codes.csv", value="state")
    assert mk.MarkovChain.fit(data).states.tolist() == ["1", "2", "007", "NA"]
    assert (mk.MarkovChain.fit(data).counts == mk.MarkovChain.fit(whole).counts).all()


def test_a_file_as_people_save_it(same, tmp_path):
    rows = (f'{" " * (n % 2)}{n % 50};"{"café" if n % 3 else "thé"}";"a\r\nnote; {n}"' for n in range(2000))
    text = "Visits of March\r\n\r\nUser;Page;Note\r\n" + "\r\n".join(rows) + "\r\n\r\n"
    (tmp_path / "log.csv").write_bytes(text.encode("cp1252"))
    data, whole = both(tmp_path / "log.csv", value="page", id="user")
    assert data.ids.tolist() == list(range(50))
    same(*map(mk.MarkovChain.fit, (data, whole)))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"value": "x"}, {"states": 3}),
        ({"value": "clicks", "weight": "share"}, {"states": 2, "prior": 0.5}),
        ({"value": "page"}, {"states": 2, "iterations": 30}),
        ({"value": ["x", "z"]}, {"states": 2, "emissions": "student t", "iterations": 20}),
        ({"value": "x", "covariates": "z"}, {"states": 2, "iterations": 20}),
        ({"value": "x"}, {"states": 2, "emissions": "autoregression", "iterations": 20}),
    ],
)
def test_hidden_fits(columns, options, log, same, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 2**14)
    data, whole = both(written(log(3500), tmp_path / "log.parquet"), id="user", time="at", **columns)
    assert data.steps > 2**16  # so that the starts rest on samples and excerpts
    same(*(mk.HMM.fit(own, restarts=2, **options) for own in (data, whole)))


@pytest.mark.parametrize("id", ["user", None])
def test_hidden_inference(id, truth, log, same, tmp_path):
    data, whole = both(written(log(150), tmp_path / "log.csv"), value="x", id=id)
    for method in ("log_likelihood", "log_likelihoods", "decode", "smooth"):
        same(*(getattr(truth, method)(own) for own in (data, whole)))
    same(data.align(truth.decode(data)), whole.align(truth.decode(whole)))
    same(*(truth.refine(own, iterations=5, tol=0) for own in (data, whole)))
    same(*(mk.HMM.fit(own, states=2) for own in (data, whole)))


def test_a_rare_value_keeps_a_constant_column_from_collapsing(same, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 2**14)
    x = np.zeros(70_000)
    x[[1, 30_001]] = 5.5, 7.25
    data, whole = both(written(pl.DataFrame({"x": x}), tmp_path / "x.parquet"))
    same(*(mk.HMM.fit(own, states=2, restarts=2, iterations=10) for own in (data, whole)))


@given(st.lists(st.lists(st.lists(st.integers(2, 5), max_size=6), max_size=4), min_size=2, max_size=8))
def test_the_grams_of_parts_add_up(parts):
    def grams(sentences):
        codes = np.array([code for own in sentences for code in (START, *own, END)], np.int32)
        return list(count_grams(codes, 6, 4))

    whole = grams([sentence for part in parts for sentence in part])
    for total, expected in zip(total_grams(list(map(grams, parts))), whole, strict=True):
        assert [own.tolist() for own in total] == [own.tolist() for own in expected]


@pytest.mark.parametrize("options", [{"order": 4, "prune": 1}, {"vocabulary": 20}, {"split": "characters"}])
def test_ngrams(options, same, tmp_path, monkeypatch):
    words = np.random.default_rng(0).zipf(1.5, (3000, 8))
    path = tmp_path / "text.txt"
    path.write_text("\n\n".join(" ".join(f"é{word}" for word in line) for line in words), "utf-8")
    expected = mk.text.NGram.fit(path, **options)
    perplexity = expected.perplexity(path)
    monkeypatch.setattr(corpus, "_LARGE", 0)
    assert len(corpus.corpus_of(path, None)) > 8
    same(mk.text.NGram.fit(path, **options), expected)
    same(expected.perplexity(path), perplexity)


def test_memory_follows_the_block_and_not_the_file(truth, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 2**16)
    monkeypatch.setattr(blocks, "LARGE_ROWS", 2**14)

    def peak(rows):
        frame = pl.DataFrame({"id": np.arange(rows) % (rows // 512), "x": truth.sample(rows, seed=0)})
        path = written(frame, tmp_path / f"{rows}.parquet")
        tracemalloc.start()
        truth.refine(mk.read_sequences(path, id="id"), iterations=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2**15)  # compiles
    assert peak(2**21) < 2**21 * 8  # less than the values alone


def test_errors_name_the_row(log, tmp_path, monkeypatch):
    frame = log(150)
    data = both(written(frame, tmp_path / "log.parquet"), **VISITS)[0]
    row = frame["page"].index_of("rare")
    with pytest.raises(mk.InputError, match=rf"row {row} of log\.parquet.*Unknown state 'rare'"):
        mk.MarkovChain.fit(data, states=["home", "cart", "page 2", "page 10"])
    with pytest.raises(mk.InputError, match=r"log\.parquet has no column 'site'"):
        both(tmp_path / "log.parquet", value="site")
    monkeypatch.setattr(parted, "MOST_GATHERED", 100)
    with pytest.raises(mk.InputError, match="stream=False"):
        mk.MarkovChain.fit(data).markov_test(data)
    folder = written(frame, tmp_path / "folder")
    (folder / "part.3.parquet").write_bytes((folder / "part.3.parquet").read_bytes()[:-50])
    with pytest.raises(mk.InputError, match=r"part\.3\.parquet is cut off"):
        mk.read_sequences(folder, **VISITS)
    (folder / "notes.txt").write_text("a b")
    with pytest.raises(mk.InputError, match=r"must hold Parquet files.*notes\.txt"):
        mk.read_sequences(folder, **VISITS)


def test_the_command_line_streams(log, run, same, tmp_path, monkeypatch):
    command = ["fit", written(log(150), tmp_path / "folder"), "--id", "user", "--time", "at", "--value"]
    models = [["page"], ["page", "--order", "2"], ["x", "--hidden", "2"]]
    expected = [run(*command, *model, "--json").json for model in models]
    monkeypatch.setattr(blocks, "LARGE_ROWS", 100)
    monkeypatch.setattr(cluster, "_MOST_CHECKED", 100)
    monkeypatch.setattr(parted, "MOST_GATHERED", 100)
    for model, answer in zip(models, expected, strict=True):
        same(run(*command, *model, "--json").json["transitions"], answer["transitions"])
    assert "checks of the model against its data are left out" in run(*command, "page").out
