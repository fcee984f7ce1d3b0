# The examples are installed as sources, beside the manual.
examplesdir = $(docdir)/examples
driftexampledir = $(examplesdir)/drift
dist_driftexample_DATA = examples/drift/drift.c examples/drift/drift.F90
histogramexampledir = $(examplesdir)/histogram
dist_histogramexample_DATA = examples/histogram/histogram.c
nbodyexampledir = $(examplesdir)/nbody
dist_nbodyexample_DATA = examples/nbody/nbody.c
readerexampledir = $(examplesdir)/reader
dist_readerexample_DATA = examples/reader/traffic.c
racesexampledir = $(examplesdir)/races
racesexample_DATA = $(wildcard $(srcdir)/examples/races/*.[ch])
EXTRA_DIST += examples/races
