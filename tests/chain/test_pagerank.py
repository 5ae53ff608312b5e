import gzip
import tracemalloc

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk
from markova.chain.pagerank.integer_pairs import read_pairs

EDGES = [(0, 1), (0, 1), (0, 2), (1, 1), (1, 2), (3, 0)]
SCORES = [0.195757439, 0.376946169, 0.321481561, 0.105814832]
ADJACENCY = np.array([[0, 2, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]])


def solved(matrix, damping=0.85, teleport=None):
    """The definition, by a dense solve."""
    size = len(matrix)
    teleport = np.full(size, 1 / size) if teleport is None else teleport
    steps = np.array([row / row.sum() if row.any() else teleport for row in matrix])
    return np.linalg.solve((np.eye(size) - damping * steps).T, (1 - damping) * teleport)


def iterated(edges, weights):
    """The definition, by power iteration far past the tolerance."""
    size = edges.max() + 1
    matrix = sparse.csr_array((weights, edges.T), (size, size))
    totals, scores = matrix.sum(axis=1), np.full(size, 1 / size)
    for _ in range(200):
        scores = 0.85 * np.divide(scores, totals, out=np.zeros(size), where=totals > 0) @ matrix
        scores += (1 - scores.sum()) / size
    return scores


@pytest.mark.parametrize(
    "graph",
    [
        EDGES,
        np.array(EDGES),
        np.array(EDGES * 20, np.uint8),
        np.array(EDGES, float),
        [(0, 1, 2), (0, 2, 1), (1, 1, 0.5), (1, 2, 0.5), (3, 0, 7), (2, 3, 0)],
        ADJACENCY,
        sparse.csr_array(ADJACENCY),
        sparse.lil_matrix(ADJACENCY),
        {0: [1, 1, 2], 1: [1, 2], 2: [], 3: {0: 5}},
        pl.DataFrame(EDGES, ["a", "b"], orient="row"),
        pd.DataFrame([edge[::-1] for edge in EDGES], columns=["Target", "Source"]),
        nx.MultiDiGraph(EDGES),
        nx.DiGraph(ADJACENCY),
        igraph.Graph(EDGES, directed=True),
        igraph.Graph(EDGES[1:], directed=True, edge_attrs={"weight": [2, 1, 1, 1, 1]}),
    ],
    ids=lambda graph: type(graph).__name__,
)
def test_a_repeat_a_loop_and_a_dead_end_in_every_form(graph):
    ranking = mk.pagerank(graph)
    assert ranking.nodes.tolist() == [0, 1, 2, 3]
    assert_allclose(ranking.scores, SCORES, atol=1e-9)


def test_one_edge():
    assert_allclose(mk.pagerank([(0, 1)]).scores, [0.350877193, 0.649122807], atol=1e-9)


@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from([0, 1e-9, 1, 3, 1e6])), max_size=25
    ),
    st.sampled_from([0, 0.3, 0.85, 0.999]),
    st.sampled_from([1e-2, 1e-6, 1e-10]),
    st.sets(st.integers(0, 7), min_size=1),
)
def test_the_error_bound_holds(edges, damping, tol, homes):
    matrix = np.zeros((8, 8))
    for source, target, weight in edges:
        matrix[source, target] += weight
    ranking = mk.pagerank(matrix, damping=damping, teleport=homes, tol=tol)
    truth = solved(matrix, damping, np.isin(range(8), list(homes)) / len(homes))
    assert np.abs(ranking.scores - truth).sum() <= ranking.error <= tol
    assert ranking.scores.min() >= 0


@pytest.mark.parametrize("weighted", [False, True])
def test_a_graph_of_many_parts_is_right_and_the_same_on_any_number_of_threads(weighted):
    random = np.random.default_rng(1)
    edges = (80_000 * random.random((1_050_000, 2)) ** [1, 3]).astype(np.int64)
    edges[:80_000, 0] = np.arange(80_000)
    edges = edges[edges[:, 0] % 50 > 0]
    edges[:80_000, 1] = np.arange(80_000)
    weights = random.random(len(edges)) if weighted else None
    ranking = mk.pagerank(edges, weight=weights)
    truth = iterated(edges, weights if weighted else np.ones(len(edges)))
    assert np.abs(ranking.scores - truth).sum() <= ranking.error <= 1e-10
    with mk.threads(1):
        assert_array_equal(mk.pagerank(edges, weight=weights).scores, ranking.scores)


def test_at_most_30_bytes_an_edge(tmp_path):
    edges = np.random.default_rng(0).integers(100_000, size=(1_000_000, 2))
    pl.DataFrame(edges).write_csv(tmp_path / "edges.txt", include_header=False, separator=" ")
    for graph in (edges, edges * 7, edges * 10**12 - 5, tmp_path / "edges.txt"):
        mk.pagerank(graph)
        tracemalloc.start()
        mk.pagerank(graph)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak <= 30 * len(edges)


def test_labels_of_any_kind_and_with_gaps():
    for names in (["007", "7", "北京", "x"], [-5, 3, 2**40, 2**70], [1, "1", (1, 2), 2.5], [2, 4, 6, 9]):
        ranking = mk.pagerank([(names[a], names[b]) for a, b in EDGES])
        assert_allclose([ranking[name] for name in names], SCORES, atol=1e-9)
    ranking = mk.pagerank(np.array([2, 4, 6, 9])[EDGES * 40])
    assert ranking.nodes.tolist() == [2, 4, 6, 9]
    assert_allclose(ranking.scores, SCORES, atol=1e-9)
    assert ranking.top(2).select("node", "links_in", "links_out").rows() == [(4, 120, 80), (6, 80, 0)]


def test_labels_far_apart():
    edges = np.random.default_rng(0).integers(5000, size=(600_000, 2))
    ranking = mk.pagerank(edges * 2**40 - 2**50)
    assert_array_equal(ranking.nodes, np.arange(5000) * 2**40 - 2**50)
    assert_array_equal(ranking.scores, mk.pagerank(edges).scores)


def test_undirected_graphs_and_isolated_nodes_match_networkx():
    graph = nx.les_miserables_graph()
    graph.add_edge("Valjean", "Valjean", weight=4)
    graph.add_node("alone")
    for ours, theirs in ((None, "weight"), (False, None)):
        expected = nx.pagerank(graph, weight=theirs, tol=1e-15, max_iter=1000)
        ranking = mk.pagerank(graph, weight=ours)
        assert np.abs(ranking.scores - [expected[node] for node in ranking.nodes]).sum() < 1e-10
    both = ADJACENCY + ADJACENCY.T - np.diag(ADJACENCY.diagonal())
    assert_allclose(mk.pagerank(EDGES, directed=False).scores, solved(both), atol=1e-10)


def test_many_teleport_laws_at_once():
    laws = np.array([[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0.75, 0, 0, 0.25]])
    for teleport in (laws, sparse.csr_array(laws), [{0: 1}, {1, 2}, {0: 3, 3: 1}]):
        for ranking, law in zip(mk.pagerank(EDGES, teleport=teleport), laws, strict=True):
            assert_allclose(ranking.scores, solved(ADJACENCY, teleport=law), atol=1e-10)
    assert mk.pagerank(EDGES, teleport=0)[3] == 0


@pytest.mark.parametrize(
    ("name", "nodes", "scores"),
    [
        (
            "wiki-Vote",
            [4037, 15, 6634, 2625, 2398, 2470, 2237, 4191, 7553, 5254],
            "4607173516 3679864060 3586852276 3283656138 2608635364 2523771761 2496626723 2267851803 "
            "2169730485 2150100560",
        ),
        (
            "p2p-Gnutella31",
            [164, 2118, 2372, 5832, 2906, 13770, 2464, 5428, 610, 3],
            "128602304 119689546 91924600 91811691 90762824 81473721 79562657 78134461 77224211 76954532",
        ),
        (
            "email-Eu-core",
            [1, 130, 160, 62, 86, 107, 365, 121, 5, 129],
            "9981137114 7297438262 6737997143 5305200285 5114227283 4988277466 4769580043 4705256511 "
            "4512903844 4439457451",
        ),
    ],
)
def test_the_real_graphs(shared, name, nodes, scores):
    top = mk.pagerank(shared / "graph" / f"{name}.txt.gz", tol=1e-12).top()
    assert top["node"].to_list() == nodes
    assert_allclose(top["score"], np.array(scores.split(), float) * 1e-12, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("name", "rtol"), [("pr-dir", 1e-9), ("pr-undir", 2e-5)])
def test_graphalytics(shared, name, rtol):
    folder = shared / "graph" / "graphalytics"
    rows = [list(map(int, line.split())) for line in (folder / f"{name}-input.txt").read_text().splitlines()]
    ranking, expected = (
        mk.pagerank({row[0]: row[1:] for row in rows}),
        np.loadtxt(folder / f"{name}-output.txt"),
    )
    assert_allclose([ranking[int(node)] for node in expected[:, 0]], expected[:, 1], rtol=rtol)


def lines(joint, names="0123", end="\n"):
    return "".join(f"{names[a]}{joint}{names[b]}{end}" for a, b in EDGES)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("snap.txt", "# Directed graph\n# FromNodeId\tToNodeId\n" + lines("\t")),
        ("konect.txt", "% asym\n" + lines(" ").strip()),
        ("windows.txt", lines("  ", end="\r\n\r\n")),
        ("mac.txt", "# old\r" + lines(" ", end="\r")),
        ("indented.txt", "#1 3\n " + lines(" ", end="\n ")),
        ("plain.csv", "source,target\n" + lines(",")),
        ("named.csv", "\ufeffMy links\n\nciting;cited\n" + lines(";")),
        ("turned.csv", "to,from\n" + "".join(f"{b},{a}\n" for a, b in EDGES)),
        ("words.csv", lines(",", "abcd")),
        ("last.txt", "".join(lines(" ", "abcd").splitlines(keepends=True)[::-1])),
        ("tags.csv", "source,target\n" + lines(",", ["#a", "#b", "#c", "#d"])),
        ("zeros.txt", lines(" ", ["00", "01", "02", "03"])),
        ("weights.csv", "from;to;Weight\n0;1;1\n0;2;0,5\n1;1;2\n1;2;2\n3;0;1\n"),
        ("packed.txt.gz", lines(" ")),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert_allclose(mk.pagerank(tmp_path / name).scores, SCORES, atol=1e-9)


def test_parquet_and_saving(tmp_path):
    pl.DataFrame({"n": [2, 1, 1, 1, 1], "u": list("aabbd"), "v": list("bcbca")}).write_parquet(
        tmp_path / "g.pq"
    )
    ranking = mk.pagerank(tmp_path / "g.pq", source="u", target="v", weight="n", teleport=list("abcd"))
    assert_allclose(ranking.scores, SCORES, atol=1e-9)
    ranking.save(tmp_path / "saved")
    again = mk.load(tmp_path / "saved")
    assert repr(again) == repr(ranking)
    assert_array_equal(again.teleport, ranking.teleport)


def test_a_large_file_with_gaps_is_read_in_parts():
    pairs = np.random.default_rng(0).integers(2**31, size=(100_000, 2))
    text = "".join(f"{a} {b}\n" + "# note\n\n" * (at % 9999 == 0) for at, (a, b) in enumerate(pairs.tolist()))
    assert_array_equal(read_pairs(text.encode(), 0), pairs)
    for odd in ("1 2 3", "1", "1 -2", "1 2.0", "01 2", "1 2147483648", "1,,2"):
        assert read_pairs(f"0 1\n{odd}".encode(), 0) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\na,b,1\nb,c,-2\n", "line 3 of g.csv is -2"),
        ("source,target,weight\na,b,1\nb,c,\n", "line 3 of g.csv is missing"),
        ("source,target\na,b\nb,\n", "line 3 of g.csv.* names no node"),
        ("source,target\n", "no rows"),
        ("# nothing\n", "no rows"),
        ("0,1,1700000000\n1,2,1700000001\n", "may hold weights or something else"),
        ("x,y\na,b\nb,a\n", "could be a header or an edge"),
        ("1\n2\n", "a source and a target"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "g.csv").write_text(text)
    with pytest.raises(mk.InputError, match=message):
        mk.pagerank(tmp_path / "g.csv")


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        *(
            (empty, {}, "empty")
            for empty in ([], {}, np.empty((0, 2)), sparse.csr_array((0, 0)), nx.DiGraph())
        ),
        ([("a", "b", 1), ("b", "a", -1)], {}, "row 1 of the edges"),
        (sparse.csr_array([[0, 1], [-1, 0]]), {}, "row 1, column 0 is -1"),
        (nx.DiGraph([("a", "b", {"weight": np.inf})]), {}, "from 'a' to 'b' is inf"),
        (nx.DiGraph(EDGES), {"weight": "cost"}, "attribute 'cost'"),
        ([("a", "b"), ("a", None)], {}, "row 1 of the edges.* names no node"),
        ([("a", "b"), ("a",)], {}, "Row 1"),
        (np.ones((3, 3)), {}, "reads both ways"),
        (EDGES, {"weight": [1, 2]}, "6 edges but 2 weights"),
        (EDGES, {"teleport": {9: 1}}, "Unknown node 9"),
        (EDGES, {"teleport": [{0: 1}, {"x": 1}]}, "row 1 of teleport: Unknown node 'x'"),
        (EDGES, {"teleport": {0: -1}}, "0 has the weight -1"),
        (EDGES, {"teleport": {0: 0}}, "nowhere"),
        (EDGES, {"teleport": [0, 1]}, "as a set"),
        (EDGES, {"damping": 1}, "damping"),
        (EDGES, {"tol": 1e-17}, "rounding allows"),
    ],
)
def test_bad_input(graph, options, message):
    with pytest.raises(mk.InputError, match=message):
        mk.pagerank(graph, **options)
