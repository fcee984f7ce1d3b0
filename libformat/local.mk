noinst_LIBRARIES += libformat/libformat.a
libformat_libformat_a_CFLAGS = $(PRELOAD_CFLAGS)
libformat_libformat_a_SOURCES = \
    libformat/answer.c libformat/answer.h \
    libformat/block.c libformat/block.h \
    libformat/bulk.c libformat/bulk.h \
    libformat/calls.c libformat/calls.def libformat/calls.h \
    libformat/codec.c libformat/codec.h \
    libformat/cursor.c libformat/cursor.h \
    libformat/damage.c libformat/damage.h \
    libformat/describe.c libformat/describe.h \
    libformat/entries.c libformat/entries.h \
    libformat/environment.c libformat/environment.h \
    libformat/event.h \
    libformat/extract_files.c libformat/extract_files.h \
    libformat/inventory.c libformat/inventory.h \
    libformat/origins.c libformat/origins.h \
    libformat/jobs.c libformat/jobs.h \
    libformat/journal.c libformat/journal.h \
    libformat/lookahead.c libformat/lookahead.h \
    libformat/fields.c libformat/fields.h \
    libformat/history.c libformat/history.h \
    libformat/extract.c libformat/extract.h \
    libformat/input.c libformat/input.h \
    libformat/intervals.c libformat/intervals.h \
    libformat/meta.c libformat/meta.h \
    libformat/model.h \
    libformat/output.h \
    libformat/pending.c libformat/pending.h libformat/python.h \
    libformat/reader.c libformat/reader.h \
    libformat/reading.c libformat/reading.h \
    libformat/record.c libformat/record.h \
    libformat/reductions.h \
    libformat/refine.c libformat/refine.h \
    libformat/sealed.c libformat/sealed.h \
    libformat/source.h libformat/sources.def \
    libformat/serial.h \
    libformat/signal.h \
    libformat/status.c libformat/status.h \
    libformat/lane.h libformat/sync.c libformat/sync.def libformat/sync.h \
    libformat/tail.h \
    libformat/thread_table.c libformat/thread_table.h \
    libformat/unroll.c libformat/unroll.h \
    libformat/writer.c libformat/writer.h
