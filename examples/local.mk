EXTRA_DIST += examples/nbody/nbody.c
EXTRA_DIST += examples/drift
EXTRA_DIST += examples/races
EXTRA_DIST += examples/histogram/histogram.c
EXTRA_DIST += examples/reader/traffic.c
