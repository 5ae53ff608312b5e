import multiprocessing
import subprocess
import sys

import polars as pl
import pytest

import markova as mk

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def in_child(work):
    def attempt():
        try:
            work()
            theirs.send("done")
        except RuntimeError as error:
            theirs.send(str(error))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=attempt, daemon=True)
    child.start()
    try:
        return ours.recv() if ours.poll(20) else "hung"
    finally:
        child.kill()
        child.join()


def test_tables_are_refused_where_polars_has_lost_its_threads(tmp_path):
    file = tmp_path / "log.csv"
    file.write_text("page\nhome\ncart\nhome\n")
    chain, unread = mk.MarkovChain.fit(mk.read_sequences(file)), mk.read_sequences(file)
    frame = chain.to_frame()
    for door in (
        lambda: mk.read_sequences(file),
        lambda: mk.MarkovChain.fit(unread),
        lambda: mk.MarkovChain.fit(pl.Series(["a", "b"])),
        lambda: mk.MarkovChain(frame),
        lambda: chain.write(tmp_path / "chain.csv"),
        lambda: mk.attribution(["a > b"], [1]),
    ):
        assert "get_context('spawn')" in in_child(door)
    assert in_child(lambda: repr(mk.MarkovChain.fit(["a", "b", "a"]))) == "done"


def test_a_child_reads_if_its_parent_has_only_imported_polars(tmp_path):
    (tmp_path / "log.csv").write_text("page\nhome\ncart\n")
    program = (
        "import multiprocessing, polars, markova as mk\n"
        "def steps(file): return mk.read_sequences(file).steps\n"
        "mk.read_sequences\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool: print(pool.map(steps, ['log.csv']))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, timeout=60)
    assert done.stdout == b"[2]\n"
