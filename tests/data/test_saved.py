import gzip
import os

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import markova as mk
from markova.data import saved
from markova.data.files import writing_bytes
from markova.data.table_writing import write_table


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    chain, path = mk.MarkovChain(sparse.csr_array([[0.25, 0.75], [1, 0]]), ["a", "b"]), tmp_path / "chain"
    chain.save(path)
    whole, generator, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in range(0, len(whole), 3):
        for damaged in (whole[:place], whole[:place] + generator.bytes(1) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert repr(mk.load(path)) == repr(chain)
            except mk.InputError:
                refused += 1
    assert refused > len(whole) / 2


def test_a_newer_format_and_a_function_are_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "VERSION", saved.VERSION + 1)
        mk.MarkovChain([[1]]).save(tmp_path / "chain")
    with pytest.raises(mk.InputError, match="newer Markova"):
        mk.load(tmp_path / "chain")
    with pytest.raises(mk.InputError, match=r"states.*never code"):
        mk.MarkovChain([[1]], [len]).save(tmp_path / "chain")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with writing_bytes(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    path = tmp_path / "kept.gz"
    with writing_bytes(path) as stream:
        stream.write(b"old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert gzip.decompress(path.read_bytes()) == b"old"
    assert list(tmp_path.iterdir()) == [path]
    mk.MarkovChain([[1]]).save(path)
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_formulas_stay_text_in_a_table(tmp_path):
    write_table(pl.DataFrame({"=name": ["=1+1", "@x", "-3", "+cmd"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=name", "'=1+1", "'@x", "-3", "'+cmd"]
