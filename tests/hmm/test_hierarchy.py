"""Hierarchies against enumeration of their complete paths, and against their flat models."""

import runpy
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.hmm.hierarchy import inference

E = mk.emissions
SWAP = [[0, 1], [1, 0]]


def laws(generator, *shape):
    values = generator.dirichlet(np.ones(shape[-1]), shape[:-1])
    values[(generator.random(shape) < 0.2) & (values < values.max(axis=-1, keepdims=True))] = 0
    return values / values.sum(axis=-1, keepdims=True)


def random_tree(generator, depth, made):
    """Ragged, with zeros and shared children."""
    count = int(generator.integers(1, 3))
    if depth == 1:
        symbols = E.Categorical(generator.dirichlet(np.ones(3), count))
        return mk.HMM(laws(generator, count), laws(generator, count, count), symbols)
    children = []
    for _ in range(count):
        if made and generator.random() < 0.3:
            children.append(made[generator.integers(len(made))])
        else:
            children.append(random_tree(generator, int(generator.integers(1, depth)), made))
            made.append(children[-1])
    exits = [np.clip(generator.uniform(-0.1, 1.1, len(child.states)), 0, 1) for child in children]
    return mk.HierarchicalHMM(laws(generator, count), laws(generator, count, count), children, exits)


def entered(model, law):
    """Each way down from a level whose next state has this law: (path, chance)."""
    for state, chance in enumerate(law):
        if isinstance(model, mk.HMM):
            yield (state,), chance
        else:
            child = model.children[state]
            yield from (((state, *path), chance * more) for path, more in entered(child, child.start))


def moved(model, path):
    """Each way on from a path: (next path, the level that moved, chance)."""
    models = [model]
    for state in path[:-1]:
        models.append(models[-1].children[state])
    ended = 1.0
    for level in reversed(range(len(path))):
        ends = models[level - 1].exits[path[level - 1]][path[level]] if level else 0
        for rest, chance in entered(models[level], models[level].transitions[path[level]]):
            yield path[:level] + rest, level, ended * (1 - ends) * chance
        ended *= ends


def enumerated(model, data):
    """Every complete path, as a tuple of (path, the level that moved), with its joint probability."""

    def emits(path, symbol):
        leaf = model
        for state in path[:-1]:
            leaf = leaf.children[state]
        return leaf.emissions.probabilities[path[-1], symbol]

    found = {((path, 0),): p * emits(path, data[0]) for path, p in entered(model, model.start) if p}
    for symbol in data[1:]:
        found = {
            (*route, (path, level)): weight * p * emits(path, symbol)
            for route, weight in found.items()
            for path, level, p in moved(model, route[-1][0])
            if p
        }
    return found


@pytest.fixture(params=["flat", "junctions"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(inference, "FEW_NODES", 0 if request.param == "junctions" else 256)


@given(seed=st.integers(0, 10**6), depth=st.integers(2, 4))
def test_agrees_with_enumeration(either_way, seed, depth):
    generator = np.random.default_rng(seed)
    model, data = random_tree(generator, depth, []), generator.integers(3, size=4)
    routes = enumerated(model, data)
    total, flat = sum(routes.values()), model.flatten()
    assert model.log_likelihood(data) == pytest.approx(np.log(total), abs=1e-10)
    assert flat.log_likelihood(data) == pytest.approx(np.log(total), abs=1e-10)
    np.testing.assert_allclose(model.smooth(data), flat.smooth(data), atol=1e-10)
    np.testing.assert_allclose(model.filter(data), flat.filter(data), atol=1e-10)
    movers = np.full(len(data), model.depth)
    for level in reversed(range(model.depth)):
        marginals, begins = defaultdict(lambda: np.zeros(len(data))), np.zeros(len(data))
        for route, weight in routes.items():
            for t, (path, mover) in enumerate(route):
                marginals[path[: level + 1] if level else path[0]][t] += weight / total
                begins[t] += weight / total * (mover <= level)
        expected = np.column_stack([marginals[label] for label in model.labels(level).tolist()])
        np.testing.assert_allclose(model.smooth(data, level=level), expected, atol=1e-10)
        np.testing.assert_allclose(model.boundaries(data, level=level), begins, atol=1e-10)
        movers[model.segments(data, level=level)["start"]] = level
    best = tuple(zip(model.decode(data), movers.tolist(), strict=True))
    assert routes[best] == pytest.approx(max(routes.values()), rel=1e-9)


def word(*letters):
    return mk.HMM(0, [[0.5, 0.5], [0, 1]], E.Categorical(np.eye(2), letters))


def test_a_child_can_follow_itself_and_need_not_end():
    model = mk.HierarchicalHMM(
        [0.5, 0.5], np.full((2, 2), 0.5), {"one": word("w", "n"), "two": word("t", "u")}, [[0, 0.5]] * 2
    )
    assert model.segments(list("wwnwnnt")).rows() == [("one", 0, 3), ("one", 3, 6), ("two", 6, 7)]
    assert model.log_likelihood(["w"]) == pytest.approx(np.log(0.5))
    assert model.log_likelihood(list("wt")) == -np.inf
    assert model.segments([list("wn"), [], list("t")]).rows() == [(0, "one", 0, 2), (2, "two", 0, 1)]
    assert model.summary()["mean_steps"].to_list() == pytest.approx([4, 4])
    with pytest.raises(mk.InputError, match="step 1"):
        model.decode(list("wt"))


def planted():
    first = mk.HMM([0.9, 0.1], [[0.3, 0.7], [0.6, 0.4]], E.Gaussian([0, 6], [1, 1]))
    second = mk.HMM([0.2, 0.8], [[0.8, 0.2], [0.3, 0.7]], E.Gaussian([3, 9], [1, 1]))
    return mk.HierarchicalHMM([0.5, 0.5], SWAP, [first, second], [[0.02, 0.15], [0.1, 0.05]])


def test_a_long_sequence_with_outliers_is_cut_into_blocks(either_way):
    model = planted()
    data = model.sample(60_000, seed=0)
    data[[5, 30_000]], data[7] = 1e3, np.nan
    flat = model.flatten()
    assert model.log_likelihood(data) == pytest.approx(flat.log_likelihood(data), rel=1e-12)
    np.testing.assert_allclose(model.smooth(data), flat.smooth(data), atol=1e-9)
    assert (model.decode(data) == flat.decode(data)).all()  # each move has one route


def test_a_state_far_below_the_others_comes_back(either_way):
    leaves = [mk.HMM(0, [[1]], E.Gaussian([mean], [1])) for mean in (0, 10)]
    model = mk.HierarchicalHMM([0.5, 0.5], np.eye(2), leaves, 0.5)
    data = np.repeat([0.0, 10], [100, 101])
    np.testing.assert_allclose(model.smooth(data, level=0)[:, 1], 1)
    np.testing.assert_allclose(model.boundaries(data)[1:], 0.5)


def test_samples_follow_the_flat_chain():
    model = planted()
    paths, _ = model.simulate(100_000, seed=1)
    counted = mk.MarkovChain.fit(paths, states=list(model.paths))
    np.testing.assert_allclose(counted.transitions, model.flatten().transitions, atol=0.012)
    tops, data = model.simulate(5, count=3, level=0, seed=1)
    assert np.shape(tops) == np.shape(data) == (3, 5)


@given(seed=st.integers(0, 10**6))
def test_em_climbs_and_keeps_the_sharing(either_way, seed):
    generator = np.random.default_rng(seed)
    model, data = random_tree(generator, 3, []), list(generator.integers(3, size=(4, 30)))
    refined = model.refine(data, iterations=1, tol=0)
    # One step alone, so that halving a step that falls cannot hide a wrong one.
    assert len(refined.fitting.history) == 1
    history = [model.log_likelihood(data), *model.refine(data, iterations=6, tol=0).fitting.history]
    assert len(history) == 7
    assert np.diff(history).min() > -1e-9
    assert refined.log_likelihood(data) == pytest.approx(history[1])
    assert len(refined._members()) == len(model._members())
    assert refined.paths.tolist() == model.paths.tolist()


def test_one_step_of_em_counts_as_enumeration_does(either_way):
    leaf = mk.HMM([0.6, 0.4], [[0.3, 0.7], [0.8, 0.2]], E.Categorical([[0.7, 0.3], [0.1, 0.9]]))
    model = mk.HierarchicalHMM([0.3, 0.7], [[0.4, 0.6], [0.9, 0.1]], [leaf, leaf], [[0.2, 0.5]] * 2)
    data, counts = [0, 1, 1, 0, 1], defaultdict(lambda: np.zeros((2, 2)))
    for route, weight in enumerated(model, data).items():
        for t, ((top, state), mover) in enumerate(route):
            counts["emits"][state, data[t]] += weight
            counts["start"][:, state] += weight * (mover == 0)
            if t:
                before = route[t - 1][0]
                counts["exits"][before[1], mover] += weight
                counts[mover][before[mover], (top, state)[mover]] += weight
    law = {name: table / table.sum(axis=1, keepdims=True) for name, table in counts.items()}
    refined = model.refine(data, iterations=1)
    assert refined[0] is refined[1]
    np.testing.assert_allclose(refined.transitions, law[0])
    np.testing.assert_allclose(refined[0].transitions, law[1])
    np.testing.assert_allclose(refined[0].start, law["start"][0])
    np.testing.assert_allclose(refined[0].emissions.probabilities, law["emits"])
    np.testing.assert_allclose(refined.exits, [law["exits"][:, 0]] * 2)
    np.testing.assert_allclose(refined.start, model.start)
    held = model.refine(data, iterations=1, fixed=["exits", "emissions"])
    np.testing.assert_allclose(held.exits, model.exits)
    np.testing.assert_allclose(held[0].emissions.probabilities, leaf.emissions.probabilities)


@pytest.mark.parametrize("labelled", [False, True])
def test_recovers_a_planted_model(labelled):
    truth = planted()
    tops, data = truth.simulate(20_000, level=0, seed=2)
    model = mk.HierarchicalHMM.fit(data, **({"labels": tops, "shape": 2} if labelled else {"shape": (2, 2)}))
    assert model.fitting.converged
    assert model.log_likelihood(data) > truth.log_likelihood(data) - 3 * labelled
    found = sorted(
        zip(model.children, model.exits, strict=True), key=lambda own: own[0].emissions.means.min()
    )
    for (leaf, exits), true, true_exits in zip(found, truth.children, truth.exits, strict=True):
        order = leaf.emissions.means.argsort()
        np.testing.assert_allclose(leaf.emissions.means[order], true.emissions.means, atol=0.1)
        np.testing.assert_allclose(leaf.transitions[np.ix_(order, order)], true.transitions, atol=0.03)
        np.testing.assert_allclose(leaf.start[order], true.start, atol=0.06)
        np.testing.assert_allclose(exits[order], true_exits, atol=0.02)


def test_observed_paths_are_counted():
    steps = [("commute", "walk"), ("commute", "bus"), ("commute", "walk"), ("work", "sit"), ("work", "sit")]
    steps += [("commute", "walk"), ("commute", "walk")]
    frame = pl.DataFrame(steps, schema=["plan", "move"], orient="row")
    for data in (steps, [steps], frame):
        model = mk.HierarchicalHMM.fit(data)
        assert model.paths.tolist() == [("commute", "bus"), ("commute", "walk"), ("work", "sit")]
        np.testing.assert_allclose(model["commute"].transitions, [[0, 1], [0.5, 0.5]])
        np.testing.assert_allclose(np.concatenate(model.exits), [0, 1 / 3, 1 / 2])
        assert model.log_likelihood(data) == pytest.approx(np.log(1 / 2 * (1 / 3) ** 3 * (1 / 2) ** 2))
    assert mk.HierarchicalHMM.fit(model.sample(300, seed=0)).paths.tolist() == model.paths.tolist()


def test_a_ragged_shape_with_some_labels():
    shape = {"rest": 1, "travel": {"bus": ["stop", "ride"], "walk": 1}}
    data = np.tile([0.0, 0.1, 5, 9, 5.1, 9.1, 2, 2.1], 10) + np.random.default_rng(0).normal(0, 0.1, 80)
    labels = [*[("rest",)] * 2, *[("travel", "bus")] * 4, ("travel", "walk"), None] * 10
    model = mk.HierarchicalHMM.fit(data, shape=shape, labels=labels)
    assert model.decode(data, level=0).tolist() == (["rest"] * 2 + ["travel"] * 6) * 10
    assert model["travel"]["bus"].states.tolist() == ["stop", "ride"]


def test_saving_keeps_the_sharing_and_a_report_is_written(tmp_path):
    inner = planted()
    model = mk.HierarchicalHMM("<a>", SWAP, {"<a>": inner, "b": inner}, 0.3)
    data = model.sample(200, seed=0)
    model = model.refine(data, iterations=2)
    model.save(tmp_path / "m.mk")
    again = mk.load(tmp_path / "m.mk")
    assert again["<a>"] is again["b"]
    assert again.fitting == model.fitting
    assert again.log_likelihood(data) == pytest.approx(model.log_likelihood(data))
    mk.report(again, tmp_path / "m.html", data=data)
    assert "&lt;a&gt;" in (tmp_path / "m.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mk.HierarchicalHMM(0, SWAP, [word("a", "b")], 0.5), "children has 1"),
        (lambda: mk.HierarchicalHMM(0, [[1]], [word("a", "b")], [[0.5]]), "2 states"),
        (lambda: mk.HierarchicalHMM(0, [[1]], [word("a", "b")], [[0, np.nan]]), "from 0 to 1"),
        (lambda: mk.HierarchicalHMM(0, [[1]], ["a"], 0.5), "must be an HMM"),
        (lambda: mk.HierarchicalHMM(0, SWAP, [word("a", "b"), planted()], 0.5), "emit alike"),
        (lambda: mk.HierarchicalHMM.fit([1.0, 2.0, 3.0]), "two levels"),
        (lambda: mk.HierarchicalHMM.fit([1.0, 2.0], shape=(10**6, 10**6)), "at most 2,000"),
        (lambda: mk.HierarchicalHMM.fit([1.0, 2.0], shape=(3, 2), labels=["a", "b"]), "shape has 3"),
        (lambda: mk.HierarchicalHMM.fit([1.0, 2.0], shape=2, labels=["a"]), "laid out"),
        (lambda: planted().refine([1.0, 2.0], labels=["a", "b"]), "'a' is not in"),
        (lambda: planted().smooth([1.0], level=2), "0, the top, to 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mk.InputError, match=message):
        call()


def test_sharing_that_multiplies_out_is_refused():
    model = word("a", "b")
    for _ in range(40):
        model = mk.HierarchicalHMM(0, SWAP, [model, model], 0.5)
    with pytest.raises(mk.InputError, match="limits"):
        model.log_likelihood(["a"])


def test_the_goals_example(capsys):
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "goals.py"))
    # An exact filter is right as often as it believes: 69%, as a trip's first steps suit several goals.
    assert found["live"] == pytest.approx(found["beliefs"].max(axis=1).mean(), abs=0.04)
    assert found["live"] > 0.66
    assert found["hindsight"] > 0.98
    assert "kitchen" in capsys.readouterr().out


def test_labels_in_a_series_and_a_sample_past_the_limit():
    import pandas as pd

    children = {"a": word("a", "b"), "b": word("a", "b")}
    model = mk.HierarchicalHMM("a", SWAP, children, pd.Series({"b": 0.1, "a": 0.2}))
    assert [exits[0] for exits in model.exits] == [0.2, 0.1]
    assert "b" in model
    assert 0 not in model
    with pytest.raises(mk.InputError, match="limit"):
        model.sample(10, count=10**11)
