"""Chains with a longer memory than one step."""

from markova.chain.higher_order.model import HigherOrderChain

__all__ = ["HigherOrderChain"]
