"""A whole tree in one process, on a simulated clock and disk, from one seed.

Begin at `world.py`. `python -m tests.simulation --seed 7` prints the trace of one run.
"""
