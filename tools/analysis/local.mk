tools_libtools_a_SOURCES += tools/analysis/contrast.c tools/analysis/contrast.h
tools_libtools_a_SOURCES += tools/analysis/future.c tools/analysis/future.h
tools_libtools_a_SOURCES += tools/analysis/ledger.c tools/analysis/ledger.h
tools_libtools_a_SOURCES += tools/analysis/load.c tools/analysis/load.h
tools_libtools_a_SOURCES += tools/analysis/order.c tools/analysis/order.h
tools_libtools_a_SOURCES += tools/analysis/pairing.c tools/analysis/pairing.h
tools_libtools_a_SOURCES += tools/analysis/parting.c tools/analysis/parting.h
tools_libtools_a_SOURCES += tools/analysis/past.c tools/analysis/past.h
tools_libtools_a_SOURCES += tools/analysis/places.c tools/analysis/places.h
tools_libtools_a_SOURCES += tools/analysis/precedence.c tools/analysis/precedence.h
tools_libtools_a_SOURCES += tools/analysis/races.c tools/analysis/races.h
tools_libtools_a_SOURCES += tools/analysis/rivals.c tools/analysis/rivals.h
tools_libtools_a_SOURCES += tools/analysis/show.c tools/analysis/show.h
tools_libtools_a_SOURCES += tools/analysis/store.c tools/analysis/store.h
tools_libtools_a_SOURCES += tools/analysis/sweep.c tools/analysis/sweep.h
tools_libtools_a_SOURCES += tools/analysis/tables.c tools/analysis/tables.h
tools_libtools_a_SOURCES += tools/analysis/trace.c tools/analysis/trace.h
tools_libtools_a_SOURCES += tools/analysis/walk.c tools/analysis/walk.h
tools_mpirr_SOURCES += tools/commands/diff.c
tools_mpirr_SOURCES += tools/commands/messages.c
tools_mpirr_SOURCES += tools/commands/races.c

SYNTHETIC = tests/analysis/synthetic.c tests/analysis/synthetic.h

check_PROGRAMS += tests/analysis/exhaustive
tests_analysis_exhaustive_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_analysis_exhaustive_LDADD = $(TOOLS_LIBS)
tests_analysis_exhaustive_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_analysis_exhaustive_SOURCES = tests/analysis/exhaustive.c tests/analysis/machine.c \
    tests/analysis/machine.h tests/unit/sample.c $(SYNTHETIC)

check_PROGRAMS += bench/traces
bench_traces_CPPFLAGS = $(TOOLS_CPPFLAGS)
bench_traces_LDADD = $(TOOLS_LIBS)
bench_traces_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
bench_traces_SOURCES = bench/traces.c $(SYNTHETIC)
