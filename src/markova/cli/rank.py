"""`markova rank`: PageRank of an edge list."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from markova.cli.answer import Answer
from markova.cli.cluster import Cluster
from markova.cli.options import File, Outputs, items
from markova.data.errors import InputError


def rank(
    file: File,
    /,
    *,
    top: int = 10,
    damping: float = 0.85,
    teleport: tuple[str, ...] = (),
    teleport_file: Path | None = None,
    tol: float = 1e-10,
    undirected: bool = False,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    unweighted: bool = False,
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None,
    cluster: Cluster = Cluster(),
    outputs: Outputs = Outputs(),
) -> Answer:
    """Rank the nodes of a graph by PageRank.

    Args:
        file: An edge list, as text, CSV, xlsx or Parquet, gzipped or not.
        top: How many of the best nodes to show. --output and --json have them all.
        damping: The probability of following a link.
        teleport: Teleport only to these nodes, evenly or with weights: home,shop or home=3,shop=1.
        teleport_file: The same from a table with the columns node and weight.
        tol: A bound on the sum of all the scores' errors.
        undirected: Make each edge lead both ways.
        source: The column where edges start.
        target: The column where they end.
        weight: The column of weights.
        unweighted: Ignore all other columns.
        header: Whether the first row names the columns, where that cannot be told.
    """
    from markova.chain.pagerank.graphs import as_graph
    from markova.chain.pagerank.scattered import ScatteredGraph
    from markova.chain.pagerank.surfer import pagerank
    from markova.data.display import as_text, excerpt
    from markova.reports.ranking import findings

    if (weight and unweighted) or (teleport and teleport_file):
        raise InputError("Give only one of --weight and --unweighted, and of --teleport and --teleport-file.")
    graph, how = cluster.source(file), (not undirected, source, target, False if unweighted else weight)
    edges = as_graph(file, *how, header) if graph is file else ScatteredGraph(graph, *how)
    wishes = (
        _from_file(teleport_file) if teleport_file else [_wish(item, edges.nodes) for item in items(teleport)]
    )
    ranking = pagerank(edges, damping=damping, teleport=_law(wishes, edges.nodes), tol=tol)
    best = ranking.top(top)
    names = ("nodes", "scores", "error", "damping", "edges")
    return Answer(
        headline=ranking._headline(),
        findings=findings(ranking),
        tables={"The best nodes": best},
        json=lambda: {name: getattr(ranking, name) for name in names} | {"top": best},
        rows=ranking.summary,
        model=ranking,
        text=None if top <= 20 or outputs.save or outputs.report else lambda: [as_text(excerpt(best, top))],
    )


def _wish(item: str, nodes: Any) -> tuple[str, Any]:
    name, _, amount = item.rpartition("=")
    return (name, amount) if name and (nodes is None or item not in nodes) else (item, 1)


def _from_file(file: Path) -> list[tuple[str, Any]]:
    from markova.data.tables import read_table
    from markova.data.text_numbers import trimmed

    table = read_table(file, wanted=["node"], spaces=True)
    nodes, weights = table.column("node"), table.find("weight")
    amounts = [1] * len(table) if weights is None else weights.numbers().tolist()
    return list(zip(trimmed(nodes.text()).fill_null(""), amounts, strict=True))


def _law(wishes: list[tuple[str, Any]], nodes: Any) -> dict[Any, Any] | None:
    from collections import Counter

    from markova.cli.options import as_label
    from markova.data.errors import quoted
    from markova.data.labels import Labels

    law = {as_label(name, Labels([]) if nodes is None else nodes): amount for name, amount in wishes}
    if len(law) < len(wishes):
        twice = Counter(name for name, _ in wishes).most_common(1)[0][0]
        raise InputError(f"The teleport node {quoted(twice)} is given twice.")
    return law or None
