EXTRA_DIST += examples/nbody/nbody.c
EXTRA_DIST += examples/races
