noinst_LIBRARIES += liblog/liblog.a
liblog_liblog_a_CFLAGS = $(PRELOAD_CFLAGS)
liblog_liblog_a_SOURCES = \
    liblog/block.c liblog/block.h \
    liblog/board.h \
    liblog/calls.c liblog/calls.def liblog/calls.h \
    liblog/codec.c liblog/codec.h \
    liblog/cursor.c liblog/cursor.h \
    liblog/describe.c liblog/describe.h \
    liblog/entries.c liblog/entries.h \
    liblog/event.h \
    liblog/fates.c liblog/fates.h \
    liblog/history.c liblog/history.h \
    liblog/lane.c liblog/lane.h \
    liblog/map.c liblog/map.h \
    liblog/meta.c liblog/meta.h \
    liblog/model.h \
    liblog/now.h \
    liblog/pending.c liblog/pending.h \
    liblog/plan.h \
    liblog/reader.c liblog/reader.h \
    liblog/reading.c liblog/reading.h liblog/sources.def \
    liblog/scratch.c liblog/scratch.h \
    liblog/status.c liblog/status.h \
    liblog/support.c liblog/support.h \
    liblog/tail.h \
    liblog/varint.h \
    liblog/writer.c liblog/writer.h
