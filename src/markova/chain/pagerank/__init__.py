"""PageRank: where a surfer who follows links, and now and then teleports, spends the time."""

from markova.chain.pagerank.ranking import Ranking
from markova.chain.pagerank.surfer import pagerank

__all__ = ["Ranking", "pagerank"]
