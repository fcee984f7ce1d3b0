preload_PROGRAMS += librecord/librecord.so
librecord_librecord_so_CFLAGS = $(PRELOAD_CFLAGS)
librecord_librecord_so_LDFLAGS = $(SHIM_LINK_FLAGS)
librecord_librecord_so_LDADD = $(call backends,record) $(SHIM_LINK_LIBS)
librecord_librecord_so_DEPENDENCIES = $(call backends,record) $(SHIM_ARCHIVES)
librecord_librecord_so_SOURCES = \
    librecord/early.c \
    librecord/failure.c librecord/failure.h \
    librecord/lifeline.c librecord/lifeline.h \
    librecord/log.c librecord/log.h \
    librecord/state.c librecord/state.h \
    librecord/os/answer.c \
    librecord/os/clock.c librecord/os/clock.h \
    librecord/os/holds.c librecord/os/holds.h \
    librecord/os/serial.c librecord/os/serial.h \
    librecord/os/signals.c \
    librecord/os/lanes.c librecord/os/lanes.h \
    librecord/os/sync.c librecord/os/sync.h \
    librecord/os/copies.c librecord/os/copies.h \
    librecord/os/files.c librecord/os/files.h \
    librecord/os/output.c \
    librecord/os/writers.c librecord/os/writers.h \
    librecord/os/journal.c librecord/os/journal.h
