"""Point-based search between a lower and an upper bound (Smith and Simmons, 2005; Kurniawati et al., 2008).

`tracking` and `layout` find the blocks of states that hold all beliefs. `store` has the tables, `shelves` the
two bounds, `beliefs` and `backups` the work at one belief, `trials` the walks between beliefs, `plans` the
policy at the end, and `solver` the loop around it all.
"""
