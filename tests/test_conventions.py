"""Every model keeps the same conventions."""

import copy
import json
import multiprocessing
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from html import unescape

import numpy as np
import polars as pl
import pytest

import markova as mk
from markova.data import saved
from markova.loading import _KINDS
from markova.reports.html import _PAGES
from tests.zoo import EXAMPLES, LABELS, SAVED, built, flat

FILES = sorted(SAVED.glob("*/*.markova"))


def answers(name, model):
    return flat(EXAMPLES[name].ask(model))


def test_every_kind_has_an_example_a_saved_file_and_a_page():
    assert {built(name).kind for name in EXAMPLES} == set(_KINDS) <= set(_PAGES)
    assert {file.stem for file in FILES} == set(EXAMPLES)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_file_of_an_earlier_release_gives_its_answers(file):
    expected = json.loads(file.with_suffix(".json").read_text())
    near = partial(pytest.approx, rel=1e-5, abs=1e-9, nan_ok=True)
    assert answers(file.stem, mk.load(file)) == [
        near(each) if type(each) is float else each for each in expected
    ]


@pytest.mark.parametrize("name", EXAMPLES)
class TestEveryModel:
    def test_is_saved_pickled_and_copied_whole(self, name, tmp_path):
        model = built(name)
        expected = answers(name, model)
        model.save(tmp_path / "model")
        for again in (mk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            assert (type(again), repr(again)) == (type(model), repr(model))
            assert getattr(again, "fitting", None) == getattr(model, "fitting", None)
            assert again.summary().equals(model.summary())
            assert answers(name, again) == expected

    def test_cannot_be_changed(self, name):
        model = copy.deepcopy(built(name))
        if hasattr(model, "get_params"):
            assert name == "SequenceClassifier"  # the one scikit-learn estimator
            return
        with pytest.raises(AttributeError):
            model.states = []
        public = [
            each for each in dir(type(model)) if each[0] != "_" and not callable(getattr(type(model), each))
        ]
        for attribute in public:
            with suppress(mk.InputError, AttributeError):  # as from what only a fitted model has
                value = getattr(model, attribute)
                if isinstance(value, np.ndarray) and value.flags.writeable and value.size:
                    assert not np.shares_memory(value, getattr(model, attribute)), attribute

    def test_prints_and_keeps_labels_as_text(self, name, tmp_path):
        model = built(name)
        assert isinstance(model.summary(), pl.DataFrame)
        assert 0 < len(repr(model).splitlines()) < 60
        mk.report(model, tmp_path / "page.html", data=EXAMPLES[name].data)
        page = (tmp_path / "page.html").read_text("utf-8")
        for markup in (page, model._repr_html_()):
            assert "<b>a" not in markup
            assert not re.search("<script|(src|href)=.http", markup)
        assert "\x1b" not in repr(model) + unescape(page + model._repr_html_())
        assert LABELS[2] in page or LABELS[2] not in flat(model.summary())

    def test_a_seed_repeats_on_any_number_of_threads(self, name):
        example, model = EXAMPLES[name], built(name)
        with mk.threads(1):
            assert answers(name, example.build()) == answers(name, model)
            drawn = flat(example.draw(model, 0)) if example.draw else None
        if example.draw:
            assert (
                drawn == flat(example.draw(model, 0)) == flat(example.draw(model, np.random.default_rng(0)))
            )
            assert drawn != flat(example.draw(model, 1))

    def test_serves_several_threads_at_once(self, name, tmp_path):
        built(name).save(tmp_path / "model")
        model = mk.load(tmp_path / "model")  # with nothing cached yet
        with ThreadPoolExecutor(4) as pool:
            assert (
                list(pool.map(lambda _: answers(name, model), range(8))) == [answers(name, built(name))] * 8
            )

    @pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
    @pytest.mark.filterwarnings("ignore:.*fork")  # other libraries' warnings about their own threads
    def test_serves_after_a_fork(self, name):
        def work():
            model = EXAMPLES[name].build()
            return repr(model), answers(name, model)

        context, expected = multiprocessing.get_context("fork"), work()
        ours, theirs = context.Pipe()
        child = context.Process(target=lambda: theirs.send(work()), daemon=True)
        child.start()
        try:
            assert ours.poll(20)
            assert ours.recv() == expected
        finally:
            child.kill()
            child.join()

    def test_a_damaged_file_is_refused(self, name, tmp_path):
        built(name).save(tmp_path / "model")
        content = (tmp_path / "model").read_bytes()
        place = content.index(b"checksum") + 12
        for damaged in (
            content[:-1],
            content[:100],
            content[:-1] + bytes([content[-1] ^ 1]),
            content[:place] + b"1" + content[place + 1 :] if content[place] != ord("1") else content[:9],
        ):
            (tmp_path / "model").write_bytes(damaged)
            with pytest.raises(mk.InputError):
                mk.load(tmp_path / "model")

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    def test_a_forged_file_is_refused_or_harmless(self, name, tmp_path, monkeypatch):
        """An index far outside its array would end the process. NUMBA_BOUNDSCHECK=1 shows near ones too."""
        arrays, refused = {}, 0
        tree = saved._packed(built(name), arrays, name)
        for key, array in arrays.items():
            for forged in forgeries(array):
                monkeypatch.setattr(
                    saved,
                    "_packed",
                    lambda _, into, __, key=key, forged=forged: into.update(arrays | {key: forged}) or tree,
                )
                saved.write_saved(built(name), tmp_path / "model")
                try:
                    answers(name, mk.load(tmp_path / "model"))
                except (mk.InputError, mk.ConvergenceError):
                    refused += 1
        assert refused or not arrays


def forgeries(array):
    yield array.reshape(-1)[1:].copy()
    yield np.stack([array, array])
    yield (
        array.astype(np.int64 if array.dtype.kind == "f" else float)
        if np.isfinite(array).all()
        else array[:0]
    )
    for value in (np.nan, -1.0) if array.dtype.kind == "f" else (2**30, -(2**30), array.size + 3):
        for place in {0, array.size // 2, array.size - 1} if array.size else ():
            forged = array.copy()
            forged.flat[place] = np.array(value).astype(array.dtype)
            yield forged
