"""Chains in continuous time."""

from markova.chain.continuous.model import ContinuousChain

__all__ = ["ContinuousChain"]
