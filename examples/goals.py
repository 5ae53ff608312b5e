"""Where is the robot going? Recognise its goal from its moves.

Each goal is an MDP, whose policy makes a chain over the floor's cells. A hierarchy has such a chain for
each trip from one goal to another, seen through a faulty sensor, and a trip ends when the robot arrives.
"""

import numpy as np
from scipy.special import softmax

import markova as mk

FLOOR = """
k . . # . . o
. . . # . . .
. . . . . # .
# . # . . . .
. . # . # . .
d . . . # . l
"""
GOALS = {"kitchen": "k", "office": "o", "dock": "d", "lab": "l"}

marks = np.array([row.split() for row in FLOOR.strip().splitlines()])
homes = {goal: tuple(np.argwhere(marks == mark)[0].tolist()) for goal, mark in GOALS.items()}


def errand(goal):
    """How the robot moves on its way to a goal: better moves are likelier."""
    others = {mark: -1 for name, mark in GOALS.items() if name != goal}
    mdp = mk.MDP.from_grid(FLOOR, discount=0.99, step=-1, slip=0.1, terminal={GOALS[goal]: 0}, rewards=others)
    chain = mdp.chain(softmax(2 * mdp.q_values(mdp.solve().values), axis=1))
    cells = np.array(chain.states.tolist())
    sensor = np.exp(-2.5 * np.abs(cells[:, None] - cells).sum(axis=2))  # it may report a cell nearby
    readings = mk.emissions.Categorical(sensor / sensor.sum(axis=1, keepdims=True))
    return chain, readings


errands = {goal: errand(goal) for goal in GOALS}


def leaving(origin, goal):
    """An errand that begins where the last one ended."""
    chain, readings = errands[goal]
    return mk.HMM(homes[origin], chain.transitions, readings, states=chain.states)


trips = [(origin, goal) for origin in GOALS for goal in GOALS if origin != goal]
robot = mk.HierarchicalHMM(
    start=np.full(len(trips), 1 / len(trips)),
    transitions=[[(origin == arrived) / 3 for origin, _ in trips] for _, arrived in trips],
    children=[leaving(*trip) for trip in trips],
    exits=[{homes[goal]: 1} for _, goal in trips],
    states=[f"{origin} to {goal}" for origin, goal in trips],
)
heading = np.array([[goal == own for goal in GOALS] for _, own in trips])  # from trips to their goals

truth, seen = robot.simulate(2000, level=0, seed=0)
goals = np.array([list(GOALS).index(trip.split()[-1]) for trip in truth])
beliefs = robot.filter(seen, level=0) @ heading
live = np.mean(beliefs.argmax(axis=1) == goals)
hindsight = np.mean((robot.smooth(seen, level=0) @ heading).argmax(axis=1) == goals)

print("step  cell   ", *(f"{goal:>8}" for goal in GOALS), "  true trip")
for step in range(16):
    cell = errands["dock"][0].states[seen[step]]
    print(f"{step:4}  {cell} ", *(f"{belief:8.0%}" for belief in beliefs[step]), " ", truth[step])
print(
    f"\nThe likeliest goal is the true one at {live:.0%} of the steps, and at {hindsight:.0%} in hindsight."
)
print("\nThe first trips:")
for trip, start, stop in robot.segments(seen).head(4).rows():
    print(f"steps {start} to {stop - 1}: {trip}")
