EXTRA_DIST += .ci .clang-format .clang-tidy .flake8 eslint.config.js scripts \
    tests/bed tests/run tests/conftest.py tests/test_lists.py tests/pytest.ini tests/expected-skips \
    tests/harness tests/programs tests/released tests/scenarios \
    $(wildcard $(srcdir)/tests/*.list)

if HAVE_CHECK
check_PROGRAMS += tests/unit/format
tests_unit_format_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_format_LDADD = $(COMMON_ARCHIVES) $(LZ4_LIBS) $(ZLIB_LIBS) $(CHECK_LIBS)
tests_unit_format_SOURCES = \
    tests/unit/main.c tests/unit/run.h tests/unit/unit.h \
    tests/unit/sample.c tests/unit/sample.h \
    tests/unit/bulk.c tests/unit/crash.c tests/unit/damage.c tests/unit/history.c \
    tests/unit/parts.c tests/unit/reading.c tests/unit/sealed.c tests/unit/stream.c

check_PROGRAMS += tests/unit/judgement
tests_unit_judgement_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_unit_judgement_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_judgement_LDADD = $(TOOLS_LIBS) $(CHECK_LIBS)
tests_unit_judgement_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_unit_judgement_SOURCES = tests/unit/judgement.c tests/unit/run.h

check_PROGRAMS += tests/unit/links
tests_unit_links_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_unit_links_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_links_LDADD = $(TOOLS_LIBS) $(CHECK_LIBS)
tests_unit_links_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_unit_links_SOURCES = tests/unit/links.c tests/unit/run.h

check_PROGRAMS += tests/unit/culprit
tests_unit_culprit_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_unit_culprit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_culprit_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=hunt_trial_run
tests_unit_culprit_LDADD = $(TOOLS_LIBS) $(CHECK_LIBS)
tests_unit_culprit_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_unit_culprit_SOURCES = tests/unit/culprit.c tests/unit/run.h

check_PROGRAMS += tests/unit/job
tests_unit_job_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_unit_job_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_job_LDADD = $(TOOLS_LIBS) $(CHECK_LIBS)
tests_unit_job_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_unit_job_SOURCES = tests/unit/job.c tests/unit/run.h
endif

if HAVE_SANITIZERS
# What reads stored data is compiled again with the sanitizers, and the rest comes from the archives.
check_PROGRAMS += tests/fuzz/reader
tests_fuzz_reader_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_fuzz_reader_CFLAGS = $(AM_CFLAGS) $(SANITIZER_CFLAGS)
tests_fuzz_reader_LDADD = $(TOOLS_LIBS)
tests_fuzz_reader_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_fuzz_reader_SOURCES = \
    tests/fuzz/main.c tests/fuzz/fuzz.h tests/fuzz/files.c tests/fuzz/notes.c tests/fuzz/pack.c \
    tests/fuzz/rank.c tests/fuzz/record.c tests/fuzz/trace.c tests/unit/sample.c \
    $(libformat_libformat_a_SOURCES) $(libbase_libbase_a_SOURCES) \
    libcontrol/tree.c libcontrol/tree_restore.c \
    libreplay/extract/serialize.c libreplay/extract/state.c libshim/core/state.c \
    tools/analysis/audit.c tools/analysis/load.c tools/analysis/order.c tools/analysis/packed.c \
    tools/analysis/pairing.c \
    tools/analysis/places.c tools/analysis/races.c tools/analysis/rivals.c tools/analysis/sweep.c \
    tools/analysis/tables.c \
    tools/outcome/collectives.c tools/outcome/cycle.c tools/outcome/files.c tools/outcome/fit.c \
    tools/outcome/summary.c tools/outcome/summary_json.c tools/outcome/summary_text.c \
    tools/outcome/thread_text.c tools/outcome/waits.c \
    tools/pack/binary.c tools/pack/contents.c tools/pack/software.c tools/util/unpack.c
endif

SYNTHETIC = tests/analysis/synthetic.c tests/analysis/synthetic.h

check_PROGRAMS += tests/analysis/exhaustive
tests_analysis_exhaustive_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_analysis_exhaustive_LDADD = $(TOOLS_LIBS)
tests_analysis_exhaustive_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_analysis_exhaustive_SOURCES = tests/analysis/exhaustive.c tests/analysis/machine.c \
    tests/analysis/machine.h tests/unit/sample.c $(SYNTHETIC)

check_PROGRAMS += tests/analysis/oversized
tests_analysis_oversized_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_analysis_oversized_LDADD = $(TOOLS_LIBS)
tests_analysis_oversized_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_analysis_oversized_SOURCES = tests/analysis/oversized.c $(SYNTHETIC)

check_PROGRAMS += tests/analysis/packed
tests_analysis_packed_CPPFLAGS = $(TOOLS_CPPFLAGS)
tests_analysis_packed_LDADD = $(TOOLS_LIBS)
tests_analysis_packed_DEPENDENCIES = $(tools_mpirr_DEPENDENCIES)
tests_analysis_packed_SOURCES = tests/analysis/packed.c

.PHONY: test-programs
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)

# `make check TEST_FLAGS='NAME...'` runs some of the tests.
check-local:
	$(PYTHON) $(srcdir)/tests/run --build . $(TEST_FLAGS)

clean-local: clean-tests
.PHONY: clean-tests
clean-tests:
	rm -rf tests/cache tests/work
