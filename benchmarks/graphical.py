"""Exact marginals against pyAgrum, and grids against PGMax, THRML and PyMaxflow."""

from collections.abc import Iterator
from math import prod

import jax
import jax.extend.backend
import jax.numpy as jnp
import maxflow
import numpy as np
import pyagrum
import thrml
from pgmax import fgraph, fgroup, infer, vgroup
from thrml import models

import markova as mk
from benchmarks.harness import SHARED, Job
from markova.data.parallel import thread_count

jax.lib.xla_bridge = jax.extend.backend  # PGMax asks for the platform where JAX used to keep it

NETWORKS = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts", "andes", "pigs", "munin", "link"]


def as_pyagrum(net, names):
    """Built table by table, because pyAgrum's BIF reader keeps only single precision."""
    theirs = pyagrum.BayesNet()
    for name in names:
        theirs.add(pyagrum.LabelizedVariable(name, "", net.states[name].tolist()))
    for name, parents in net.parents.items():
        for parent in reversed(parents):
            theirs.addArc(parent, name)
        theirs.cpt(name).fillWith(net.tables[name].ravel().tolist())
    return theirs


def tree_size(theirs):
    tree = pyagrum.LazyPropagation(theirs).junctionTree()
    return sum(prod(theirs.variable(v).domainSize() for v in tree.clique(node)) for node in tree.nodes())


def all_marginals(path):
    """Given five leaves of a sample. Each side starts from a loaded network, and builds its tree."""
    net = mk.BayesNet.read(path)
    names, row = net.variables.tolist(), net.sample(1, seed=0).row(0, named=True)
    leaves = sorted(set(names) - {parent for parent, _ in net.arcs})
    evidence = {name: row[name] for name in np.random.default_rng(0).permutation(leaves)[:5].tolist()}
    theirs = as_pyagrum(net, names)
    if tree_size(theirs) > 2**28:  # link, in the file's order, takes pyAgrum over 20 GiB
        orders = (np.random.default_rng(seed).permutation(names).tolist() for seed in range(30))
        theirs = min((as_pyagrum(net, order) for order in orders), key=tree_size)

    def ours():
        vars(net).pop("_planner", None)  # forget the tree
        return net.marginals(evidence)

    def peer(method):
        engine = method(theirs)
        engine.setNumberOfThreads(thread_count())
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(name) for name in names]

    def agree(ours, tensors):
        return all(
            np.allclose(ours[name], own.toarray(), atol=1e-9)
            for name, own in zip(names, tensors, strict=True)
        )

    peers = {
        "pyAgrum, lazy propagation": lambda: peer(pyagrum.LazyPropagation),
        "pyAgrum, Shafer-Shenoy": lambda: peer(pyagrum.ShaferShenoyInference),
    }
    return Job(f"All marginals, {path.name.partition('.')[0]}", ours, peers, agree)


def noisy_image(side, labels, noise):
    """The log-likelihood of each shade at each pixel of some blobs under Gaussian noise."""
    y, x = np.mgrid[:side, :side] / 17
    shades = ((np.sin(x + np.cos(y)) * np.sin(0.7 * y) + 1) / 2.0001 * labels).astype(int)
    seen = shades + noise * np.random.default_rng(0).normal(size=shades.shape)
    return -((seen[..., None] - np.arange(labels)) ** 2) / (2 * noise**2)


def neighbours(cells):
    """The two ends of every edge of a grid."""
    return np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:])


def propagation(side, labels):
    """A hundred sweeps each, damped by a half. PGMax's graph is built and compiled beforehand."""
    unary, pairwise = noisy_image(side, labels, 1.0), 0.6 * np.eye(labels)
    pixels = vgroup.NDVarArray(num_states=labels, shape=(side, side))
    graph, cells = fgraph.FactorGraph(pixels), pixels[:, :]
    pairs = [
        [cells[a], cells[b]]
        for a, b in zip(*neighbours(np.arange(side * side).reshape(side, side)), strict=True)
    ]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=pairwise))
    passing = infer.build_inferer(graph.bp_state, backend="bp")

    @jax.jit
    def peer(arrays):
        arrays = passing.run(arrays, num_iters=100, damping=0.5, temperature=1.0)
        return infer.get_marginals(passing.get_beliefs(arrays))[pixels]

    start = passing.init(evidence_updates={pixels: unary})
    options = {"method": "belief_propagation", "iterations": 100, "damping": 0.5, "tol": 0}
    return Job(
        f"Belief propagation, {side}x{side}, {labels} labels, 100 sweeps",
        lambda: mk.GridField(unary, pairwise).infer(**options).marginals,
        {"PGMax, in single precision": lambda: np.asarray(peer(start))},
        lambda ours, theirs: np.abs(ours - theirs).max() < 1e-3,
    )


def gibbs(side, labels, sweeps):
    """One chain each, with the marginals counted. THRML's program is built and compiled beforehand."""
    unary, coupling = noisy_image(side, labels, 1.0), 0.6
    nodes = np.array(
        [(thrml.SpinNode if labels == 2 else thrml.CategoricalNode)() for _ in range(side * side)]
    )
    ones, others = (list(end) for end in neighbours(nodes.reshape(side, side)))
    black = np.indices((side, side)).sum(axis=0).ravel() % 2 == 0
    blocks, everything = [thrml.Block(list(nodes[own])) for own in (black, ~black)], thrml.Block(list(nodes))
    if labels == 2:
        biases, weights = jnp.array(np.diff(unary).ravel() / 2), jnp.full(len(ones), coupling / 2)
        model = models.IsingEBM(
            list(nodes), list(zip(ones, others, strict=True)), biases, weights, jnp.array(1.0)
        )
        program = models.IsingSamplingProgram(model, blocks, [])
    else:
        tables = jnp.tile(coupling * jnp.eye(labels), (len(ones), 1, 1))
        factors = [
            models.CategoricalEBMFactor([everything], jnp.array(unary.reshape(-1, labels))),
            models.SquareCategoricalEBMFactor([thrml.Block(ones), thrml.Block(others)], tables),
        ]
        samplers = [models.CategoricalGibbsConditional(labels)] * 2
        program = thrml.FactorSamplingProgram(thrml.BlockGibbsSpec(blocks, []), samplers, factors, [])
    start = [jnp.zeros(len(block), bool if labels == 2 else jnp.uint8) for block in blocks]

    @jax.jit
    def peer(key):
        return thrml.sample_states(
            key, program, thrml.SamplingSchedule(0, sweeps, 1), start, [], [everything]
        )[0]

    def agree(ours, states):
        return np.abs(ours[..., 1].ravel() - (states == 1).mean(axis=0)).mean() < 1.2 / sweeps**0.5

    options = {"method": "gibbs", "sweeps": sweeps, "warmup": 0, "chains": 1, "seed": 0}
    return Job(
        f"Gibbs, {side}x{side}, {labels} labels, {sweeps:,} sweeps",
        lambda: mk.GridField.potts(unary, coupling=coupling).infer(**options).marginals,
        {"THRML, its draws not counted": lambda: np.asarray(peer(jax.random.key(0)))},
        agree,
    )


def binary_cut(side, coupling):
    unary = noisy_image(side, 2, 0.8)

    def peer():
        graph = maxflow.GraphFloat(side * side, 2 * side * side)
        nodes = graph.add_grid_nodes((side, side))
        graph.add_grid_edges(nodes, coupling, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
        graph.add_grid_tedges(nodes, -unary[..., 1], -unary[..., 0])
        graph.maxflow()
        return graph.get_grid_segments(nodes)

    name = f"Binary cut, {side}x{side}, coupling {coupling}"
    return Job(
        name,
        lambda: mk.GridField.potts(unary, coupling=coupling).most_probable(),
        {"PyMaxflow": peer},
        np.array_equal,
    )


def expansion(side, labels):
    unary, pairwise = noisy_image(side, labels, 0.8), 1.2 * (np.eye(labels) - 1)
    score = mk.GridField(unary, pairwise).log_weight
    return Job(
        f"Alpha-expansion, {side}x{side}, {labels} labels",
        lambda: mk.GridField(unary, pairwise).infer(method="graph_cut").most_probable,
        {"PyMaxflow": lambda: maxflow.fastmin.aexpansion_grid(-unary, -pairwise)},
        lambda ours, theirs: np.isclose(score(ours), score(theirs), rtol=1e-4),
    )


def jobs() -> Iterator[Job]:
    for name in NETWORKS:
        yield from map(all_marginals, (SHARED / "mrf" / "bif").glob(f"{name}.bif*"))
    yield propagation(200, 2)
    yield propagation(100, 5)
    yield gibbs(200, 2, 1000)
    yield gibbs(100, 5, 500)
    yield binary_cut(512, 1)
    yield binary_cut(512, 4)
    yield expansion(256, 6)
