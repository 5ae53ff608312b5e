"""Partially observable Markov decision processes: models, beliefs, solvers with proven bounds, planning."""

from markova.pomdp.model import POMDP
from markova.pomdp.particles import ParticleFilter
from markova.pomdp.pomcp import POMCP
from markova.pomdp.simulation import Simulation
from markova.pomdp.solution import Solution

__all__ = ["POMCP", "POMDP", "ParticleFilter", "Simulation", "Solution"]
