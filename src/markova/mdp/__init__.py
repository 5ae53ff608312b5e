"""Markov decision processes and reward processes: models, solvers with proven bounds, and learning."""

from markova.mdp.learners import monte_carlo, q_learning, sarsa, td_lambda
from markova.mdp.learning import Learning
from markova.mdp.model import MDP
from markova.mdp.reward_process import RewardProcess
from markova.mdp.solution import Solution

__all__ = ["MDP", "Learning", "RewardProcess", "Solution", "monte_carlo", "q_learning", "sarsa", "td_lambda"]
