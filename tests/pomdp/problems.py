"""Small POMDPs, and oracles that share no code with the solvers."""

import numpy as np

import markova as mk

TIGER_VALUE = 19.3713684

TIGER_TEXT = """# Which door hides the tiger?
discount: 0.95
values: reward
states: left right
actions: listen open-left open-right
observations: growl-left growl-right
T: * uniform
T: listen identity
O: * uniform
O: listen
0.85 0.15
0.15 0.85
R: listen : * : * : * -1
R: open-left : * : * : * 10
R: open-right : * : * : * 10
R: open-left : left : * : * -100
R: open-right : right : * : * -100
"""

# A lamp may be broken. The robot always sees which of two rooms it is in, and the lamp only from the second.
LAMP_XML = """<?xml version="1.0"?>
<pomdpx version="1.0">
<Discount>0.9</Discount>
<Variable>
<StateVar vnamePrev="room_0" vnameCurr="room_1" fullyObs="true"><ValueEnum>hall den</ValueEnum></StateVar>
<StateVar vnamePrev="lamp_0" vnameCurr="lamp_1"><NumValues>2</NumValues></StateVar>
<ObsVar vname="light"><ValueEnum>dark lit</ValueEnum></ObsVar>
<ActionVar vname="act"><ValueEnum>stay move</ValueEnum></ActionVar>
<RewardVar vname="pay"/>
</Variable>
<InitialStateBelief>
<CondProb><Var>room_0</Var><Parent>null</Parent><Parameter type="TBL">
<Entry><Instance>-</Instance><ProbTable>uniform</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>lamp_0</Var><Parent>null</Parent><Parameter>
<Entry><Instance>-</Instance><ProbTable>0.25 0.75</ProbTable></Entry></Parameter></CondProb>
</InitialStateBelief>
<StateTransitionFunction>
<CondProb><Var>room_1</Var><Parent>act room_0</Parent><Parameter>
<Entry><Instance>stay - -</Instance><ProbTable>identity</ProbTable></Entry>
<Entry><Instance>move - -</Instance><ProbTable>0.2 0.8 0.9 0.1</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>lamp_1</Var><Parent>lamp_0</Parent><Parameter type="DD">
<DAG><SubDAG type="persistent" var="lamp_1"/></DAG></Parameter></CondProb>
</StateTransitionFunction>
<ObsFunction>
<CondProb><Var>light</Var><Parent>room_1 lamp_1</Parent><Parameter>
<Entry><Instance>* * -</Instance><ProbTable>1 0</ProbTable></Entry>
<Entry><Instance>den s1 -</Instance><ProbTable>0.3 0.7</ProbTable></Entry></Parameter></CondProb>
</ObsFunction>
<RewardFunction>
<Func><Var>pay</Var><Parent>room_0 lamp_0</Parent><Parameter type="DD"><DAG><Node var="room_0">
<Edge val="den"><Node var="lamp_0"><Edge val="s0"><Terminal>-3</Terminal></Edge>
<Edge val="s1"><Terminal>2</Terminal></Edge></Node></Edge></Node></DAG></Parameter></Func>
<Func><Var>pay</Var><Parent>light</Parent><Parameter>
<Entry><Instance>lit</Instance><ValueTable>1</ValueTable></Entry></Parameter></Func>
</RewardFunction>
</pomdpx>
"""


def tiger(discount=0.95, sign=1, **options):
    even = np.full((2, 2), 0.5)
    return mk.POMDP(
        {"listen": np.eye(2), "open-left": even, "open-right": even},
        [[[0.85, 0.15], [0.15, 0.85]], even, even],
        sign * np.array([[-1, -100, 10], [-1, 10, -100]]),
        discount=discount,
        states=["left", "right"],
        observations=["growl-left", "growl-right"],
        **options,
    )


def random_pomdp(seed, discount, most=6):
    """Of any density, so that some have blocks, and some a visible part."""
    random = np.random.default_rng(seed)
    states, actions, sights = random.integers(1, [most + 1, 4, 4]) + np.array([1, 0, 0])

    def laws(*shape):
        weights = random.random(shape) * (random.random(shape) < random.choice([0, 0.3, 1]))
        weights += np.eye(shape[-1])[random.integers(shape[-1], size=shape[:-1])]
        return weights / weights.sum(axis=-1, keepdims=True)

    return mk.POMDP(
        laws(actions, states, states),
        laws(actions, states, sights),
        random.normal(size=(states, actions)),
        discount=discount,
        start=laws(1, states)[0],
        costs=bool(random.random() < 0.3),
        visible=random.integers(2, size=states) if random.random() < 0.3 else None,
        axes="asn",
    )


def enumerated(pomdp, horizon, choose=None, start=None):
    """The best value over every history, or with `choose(belief, step)` the value of that policy."""
    moves, sights, actions = pomdp.transitions, pomdp.emissions, pomdp.actions.tolist()
    parts = np.zeros(len(pomdp.states)) if pomdp.visible is None else pomdp.visible

    def seen(weights, step):
        return sum(value(weights * (parts == part), step) for part in set(parts[weights > 0]))

    def value(weights, step):
        allowed = (
            range(len(actions)) if choose is None else [actions.index(choose(weights / weights.sum(), step))]
        )
        totals = [
            weights @ pomdp.rewards[:, a]
            + pomdp.discount
            * sum(seen(weights @ moves[a] * column, step + 1) for column in sights[a].T if step + 1 < horizon)
            for a in allowed
        ]
        return min(totals) if pomdp.costs else max(totals)

    return seen(pomdp.start if start is None else start, 0)
