EXTRA_DIST += examples/nbody/nbody.c
