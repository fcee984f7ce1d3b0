EXTRA_DIST += bench/loads.py bench/run.py bench/scale.c bench/true_clock.h

.PHONY: bench
bench: all
	python3 $(srcdir)/bench/run.py --build . $(BENCH_FLAGS)
