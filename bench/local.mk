EXTRA_DIST += bench/backward.c bench/backward.py
EXTRA_DIST += bench/cycles.c bench/cycles.py
EXTRA_DIST += bench/extract.c bench/extract.py
EXTRA_DIST += bench/hotpath.c bench/hotpath.py
EXTRA_DIST += bench/files.c bench/files.py
EXTRA_DIST += bench/machine.c bench/machine.py
EXTRA_DIST += bench/hybrid_load.c bench/hunt.py bench/loads.py bench/run.py bench/scale.c bench/true_clock.h

EXTRA_DIST += bench/inputs
EXTRA_DIST += bench/writing.c bench/writing.py

check_PROGRAMS += bench/traces
bench_traces_CPPFLAGS = $(TOOLS_CPPFLAGS)
bench_traces_LDADD = $(TOOLS_LIBS)
bench_traces_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
bench_traces_SOURCES = bench/traces.c $(SYNTHETIC)

check_PROGRAMS += bench/hosts
bench_hosts_CPPFLAGS = $(TOOLS_CPPFLAGS)
bench_hosts_LDADD = $(TOOLS_LIBS)
bench_hosts_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
bench_hosts_SOURCES = bench/hosts.c

.PHONY: bench
bench: all bench/hosts
	python3 $(srcdir)/bench/run.py --build . $(BENCH_FLAGS)
	python3 $(srcdir)/bench/hotpath.py --build .
	bench/hosts
	python3 $(srcdir)/bench/files.py --build .
	python3 $(srcdir)/bench/machine.py --build .
	python3 $(srcdir)/bench/writing.py --build .
	python3 $(srcdir)/bench/cycles.py --build .
	python3 $(srcdir)/bench/extract.py --build .
	python3 $(srcdir)/bench/backward.py --build .
