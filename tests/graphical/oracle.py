"""Random small models, and their answers by enumeration."""

import numpy as np
from scipy.special import logsumexp

import markova as mk


def log_joint(model, evidence=None):
    """The log weight of every assignment, with an axis a variable. Evidence is a list of likelihoods."""
    field = model if isinstance(model, mk.MarkovField) else model.to_field()
    names = field.variables.tolist()
    total = np.zeros([len(field.states[name]) for name in names])
    grid = np.indices(total.shape, sparse=True)
    with np.errstate(divide="ignore"):
        factors = [(scope, table if field.log else np.log(table)) for scope, table in field.factors]
        factors += [((name,), np.log(weights)) for name, weights in (evidence or {}).items()]
    for scope, table in factors:
        total = total + table[tuple(grid[names.index(name)] for name in scope)]
    return total


def law(logs, axes):
    return np.einsum(np.exp(logs - logsumexp(logs)), range(logs.ndim), list(axes))


def laws(logs):
    return np.concatenate([law(logs, [axis]) for axis in range(logs.ndim)])


def flat(marginals):
    return np.concatenate(list(marginals.values())) if isinstance(marginals, dict) else marginals.ravel()


def random_field(random, count=7, scale=1.0, zeros=0.0, factors=9, tree=False):
    sizes = random.integers(1, 5, count)
    if tree:
        scopes = [random.permutation([child, random.integers(child)]) for child in range(1, count)]
        scopes += [[variable] for variable in range(count)]
    else:
        scopes = [random.permutation(count)[: random.integers(0, 5)] for _ in range(factors)]
    tables = [scale * random.normal(size=sizes[scope]) for scope in scopes]
    tables = [np.where(random.random(np.shape(table)) < zeros, -np.inf, table) for table in tables]
    return mk.MarkovField(zip(scopes, tables, strict=True), states=dict(enumerate(sizes)), log=True)


def random_network(random, count=6):
    sizes, order = random.integers(2, 4, count), random.permutation(count)
    scopes = [[*random.permutation(order[:at])[: random.integers(3)], order[at]] for at in range(count)]
    return mk.BayesNet(
        (scope, random.dirichlet(np.ones(sizes[scope[-1]]), sizes[scope[:-1]])) for scope in scopes
    )


def random_evidence(random, model):
    """Hard on one variable, and soft on another."""
    hard, soft = random.permutation(len(model.variables))[:2].tolist()
    size = len(model.states[hard])
    return {hard: np.eye(size)[random.integers(size)], soft: 3 * random.random(len(model.states[soft]))}


def random_grid(random, shape, labels, scale=0.5, weighted=False):
    rows, columns = shape
    weights = (2 * random.random((rows - 1, columns)), 2 * random.random((rows, columns - 1)))
    unary, pairwise = random.normal(size=(*shape, labels)), scale * random.normal(size=(labels, labels))
    return mk.GridField(unary, pairwise, weights=weights if weighted else None)


def sprinkler():
    return mk.BayesNet(
        {
            "cloudy": [0.5, 0.5],
            ("cloudy", "sprinkler"): [[0.5, 0.5], [0.9, 0.1]],
            ("cloudy", "rain"): [[0.8, 0.2], [0.2, 0.8]],
            ("sprinkler", "rain", "wet"): [[[1, 0], [0.1, 0.9]], [[0.1, 0.9], [0.01, 0.99]]],
        },
        states={name: ["no", "yes"] for name in ("cloudy", "sprinkler", "rain", "wet")},
    )
