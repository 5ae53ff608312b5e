"""On a cluster of separate processes, results are those of one process."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import markova as mk
from markova.data.progress import showing

VISITS = {"value": "page", "id": "user", "time": "at"}


@pytest.fixture
def frame_of(heavy):
    dd = heavy("dask.dataframe")
    return lambda table, count: dd.from_pandas(table.to_pandas(), npartitions=count)


@pytest.fixture
def bag_of(heavy):
    return lambda items, count: heavy("dask.bag").from_sequence(items, npartitions=count)


def tasks_by_worker(client):
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


@pytest.mark.parametrize("count", [1, 3, 11])
def test_frames(count, client, frame_of, log, truth, same):
    table = log(150)
    data, whole = (mk.read_sequences(own, **VISITS) for own in (frame_of(table, count), table))
    assert data.ids.tolist() == whole.ids.tolist()
    same(*(mk.MarkovChain.fit(own, end="exit") for own in (data, whole)))
    same(*(mk.HigherOrderChain.fit(own, order=2) for own in (data, whole)))
    data, whole = (
        mk.read_sequences(own, **VISITS | {"value": "x"}) for own in (frame_of(table, count), table)
    )
    same(*(truth.refine(own, iterations=3, tol=0) for own in (data, whole)))
    same(*(truth.log_likelihood(own) for own in (data, whole)))
    same(*(own.align(truth.decode(own)) for own in (data, whole)))


def test_odd_frames(client, frame_of, log, same):
    table = log(60).with_row_index("row")
    frame = frame_of(table, 5)
    expected = mk.MarkovChain.fit(mk.read_sequences(table[:300], **VISITS))
    odd = frame[frame["row"] < 300].astype({"page": "category", "user": "category"})  # with empty partitions
    same(mk.MarkovChain.fit(mk.read_sequences(odd, **VISITS)), expected)
    indexed = frame.set_index("user")
    chains = (
        mk.MarkovChain.fit(mk.read_sequences(own, value="Page", id="user"))
        for own in (indexed, indexed.compute())
    )
    same(*chains)
    same(mk.MarkovChain.fit(frame["page"]), mk.MarkovChain.fit(table["page"]))
    with pytest.raises(mk.InputError, match=r"row \d+ of partition \d.*Unknown state 'rare'"):
        mk.MarkovChain.fit(mk.read_sequences(frame, **VISITS), states=["home", "cart", "page 2", "page 10"])
    with pytest.raises(mk.InputError, match="no rows"):
        mk.read_sequences(frame[frame["at"] < 0], **VISITS)


def test_a_hidden_fit_from_a_bag(client, bag_of, truth, same):
    sequences = truth.sample(200, count=400, seed=0)
    bag = bag_of(sequences, 5).filter(lambda steps: len(steps) > 0)
    before = tasks_by_worker(client)
    spread = mk.HMM.fit(sequences, states=3, restarts=6)
    assert (tasks_by_worker(client) > before).all()  # the restarts went to both workers
    fitted = mk.HMM.fit(bag, states=3, restarts=6)
    same(truth.decode(bag), truth.decode(sequences))
    client.close()
    expected = mk.HMM.fit(sequences, states=3, restarts=6)
    same(fitted, expected)
    same(spread, expected)


def test_bags_with_empty_partitions(client, bag_of, truth, same):
    sentences = [list(word) for word in ["the", "cat", "sat", "on", "a", "mat", "with", "one", "zebra"]]
    bag = bag_of(sentences, 9).filter(lambda letters: len(letters) != 4)
    kept = bag.compute()
    same(mk.MarkovChain.fit(bag, end="."), mk.MarkovChain.fit(kept, end="."))
    model = mk.text.NGram.fit(kept)
    same(mk.text.NGram.fit(bag), model)
    same(mk.text.NGram.fit(bag.map(" ".join)), model)
    same(model.log_likelihood(bag), model.log_likelihood(kept))
    with pytest.raises(mk.InputError, match="must be a sequence"):
        mk.MarkovChain.fit(bag.map(len))


@pytest.mark.parametrize("part", [200, 2**18])
def test_crf(part, client, bag_of, truth, same, monkeypatch):
    states, values = truth.simulate(12, count=60, seed=0)
    features = [[{"level": str(round(3 * x)), "size": abs(x) / 5} for x in own] for own in values]
    labels = [own.tolist() for own in states]
    labels[-1][-1] = 9
    uncut = mk.CRF.fit(features, labels, iterations=3)
    monkeypatch.setattr("markova.hmm.crf.corpus.PART", part)
    same(mk.CRF.fit(features, labels, iterations=3), uncut)
    expected, bag = mk.CRF.fit(features, labels, iterations=25), bag_of(features, 7)
    found = mk.CRF.fit(bag, bag_of(labels, 7), iterations=25)
    same(found, expected)
    assert (found.weights != expected.weights).nnz == 0  # to the bit, or a longer descent would drift apart
    same(expected.log_likelihood(bag, bag_of(labels, 3)), expected.log_likelihood(features, labels))
    same(expected.decode(bag), expected.decode(features))
    with pytest.raises(mk.InputError, match="60 sequences, but labels for 59"):
        mk.CRF.fit(bag, labels[1:])


@pytest.mark.parametrize("options", [{"weight": False}, {"directed": False, "teleport": {"n1": 1}}])
def test_pagerank(options, client, frame_of):
    import polars as pl

    generator = np.random.default_rng(0)
    ends = np.char.add("n", (generator.zipf(1.4, (2, 3000)) % 400).astype(str))
    table = pl.DataFrame({"to": ends[0], "from": ends[1], "weight": np.repeat([1.0, 0, 2.5], 1000)})
    found, expected = (mk.pagerank(own, **options) for own in (frame_of(table, 3), table))
    assert np.abs(found.scores - expected.scores).sum() <= found.error + expected.error <= 2e-10
    for name in ("nodes", "links_in", "links_out", "edges", "weighted"):
        assert np.array_equal(getattr(found, name), getattr(expected, name))


def test_mcmc_chains_run_on_the_workers(client, tmp_path):
    def density(x, folder):
        (folder / str(os.getpid())).touch()
        return -0.5 * float(x @ x)

    def drawn():
        return mk.mcmc.sample(density, np.zeros(2), data=(tmp_path,), draws=50, warmup=50, seed=0).values

    found = drawn()
    assert {int(path.name) for path in tmp_path.iterdir()} >= set(client.run(os.getpid).values())
    client.close()
    assert np.array_equal(found, drawn())


def test_only_parameters_and_statistics_move(client, bag_of, truth):
    def received():
        logs = client.run(lambda dask_worker: [entry["total"] for entry in dask_worker.transfer_incoming_log])
        return sum(map(sum, logs.values()))

    bag = bag_of(range(4), 4).map(lambda seed: truth.sample(250_000, seed=seed))
    marks = []
    with showing(each_iteration(lambda: marks.append(received()))):
        truth.refine(bag, iterations=8, tol=0)
    assert 0 < np.median(np.diff(marks)) < 20_000  # a partition has 2,000,000 bytes


def each_iteration(action):
    @contextmanager
    def display(job, total):
        yield lambda done=1, note="": action()

    return display


def test_the_command_line(cluster, log, run, same, tmp_path):
    table, joining = log(100), ["--scheduler", cluster.scheduler_address]
    table.write_parquet(tmp_path / "log.parquet")
    table.write_parquet(tmp_path / "by day", partition_by="at")
    table.write_csv(tmp_path / "log.csv")
    (tmp_path / "text.txt").write_text("a b c\nb c a a\n")
    columns, model = ["--id", "user", "--time", "at", "--value"], tmp_path / "hmm.markova"
    for command in (
        ["fit", tmp_path / "log.csv", *columns, "page"],
        ["fit", tmp_path / "log.parquet", *columns, "x", "--hidden", 2, "--iterations", 10, "--save", model],
        ["decode", model, tmp_path / "log.parquet", *columns, "x"],
        ["fit", tmp_path / "by day", *columns, "page"],
        ["lm", "train", tmp_path / "text.txt"],
    ):
        same(run(*command, *joining, "--json").json, run(*command, "--json").json)
    command = ["rank", tmp_path / "log.parquet", "--source", "at", "--target", "clicks", "--json"]
    same(run(*command, *joining).json["scores"], run(*command).json["scores"])


def test_killing_a_worker_changes_nothing(client, frame_of, log, truth, same):
    table, iterations, workers = log(300), [], client.run(os.getpid)
    data, whole = (
        mk.read_sequences(own, value="x", id="user", time="at") for own in (frame_of(table, 6), table)
    )

    def kill_at_the_third():
        iterations.append(None)
        if len(iterations) == 3:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(workers[holder], 9)

    with showing(each_iteration(kill_at_the_third)):
        found = truth.refine(data, iterations=6, tol=0)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != set(workers.values())
    same(found, truth.refine(whole, iterations=6, tol=0))


def test_a_scheduler_that_is_not_there(heavy, run, tmp_path, monkeypatch):
    heavy("distributed")
    monkeypatch.setattr("markova.data.cluster._PATIENCE", 0.2)
    with socket.socket() as own:  # holds a port at which nothing listens
        own.bind(("127.0.0.1", 0))
        outcome = run("fit", tmp_path / "log.csv", "--scheduler", f"tcp://127.0.0.1:{own.getsockname()[1]}")
    assert outcome.code == 2
    assert "No Dask scheduler answers" in outcome.err


def test_without_a_scheduler_nothing_listens(tmp_path):
    (tmp_path / "log.csv").write_text("page\n" + "a\nb\nb\n" * 10)
    script = (
        "import sys; from markova.cli.main import main; "
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and print('opened', event)); "
        "assert main(['fit', 'log.csv']) == 0 and 'dask' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "opened" not in done.stdout
