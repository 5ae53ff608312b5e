"""Point-based search between a lower and an upper bound (Smith and Simmons, 2005; Kurniawati et al., 2008).

`layout` finds the blocks of states that hold all beliefs, `store` has the tables, `shelves` the two bounds,
`trials` the walks that improve them, `plans` the policy at the end, and `solver` the loop around it all.
"""
