# What the replay of a job shares with that of one rank alone.
noinst_LIBRARIES += libreplay/libcommon.a
REPLAY_COMMON = -Wl,--whole-archive,libreplay/libcommon.a,--no-whole-archive \
    -Wl,--exclude-libs,liblz4.a
REPLAY_LIBS = $(SHIM_LINK_LIBS) $(LZ4_LIBS)
libreplay_libcommon_a_CFLAGS = $(PRELOAD_CFLAGS)
libreplay_libcommon_a_SOURCES = \
    libreplay/extract/state.c libreplay/extract/state.h \
    libreplay/extract/serialize.c libreplay/extract/serialize.h \
    libreplay/os/answer.c libreplay/os/answer.h \
    libreplay/os/clock.c libreplay/os/clock.h \
    libreplay/os/serial.c \
    libreplay/os/status.c libreplay/os/status.h \
    libreplay/os/signals.c libreplay/os/signals.h \
    libreplay/os/deadline.c libreplay/os/deadline.h \
    libreplay/os/files.c \
    libreplay/os/sync.c libreplay/os/sync.h \
    libreplay/os/turns.c libreplay/os/turns.h \
    libreplay/os/output.c libreplay/os/output.h \
    libreplay/os/python_frames.c \
    libreplay/os/series.c libreplay/os/series.h

preload_PROGRAMS += libreplay/libreplay.so
libreplay_libreplay_so_CFLAGS = $(PRELOAD_CFLAGS)
libreplay_libreplay_so_LDFLAGS = $(SHIM_LINK_FLAGS) $(REPLAY_COMMON) $(PRELOAD_STRIP)
libreplay_libreplay_so_LDADD = $(call backends,replay) $(REPLAY_LIBS)
libreplay_libreplay_so_DEPENDENCIES = $(call backends,replay) libreplay/libcommon.a $(SHIM_ARCHIVES)
libreplay_libreplay_so_SOURCES = \
    libreplay/divergence.c libreplay/divergence.h \
    libreplay/early.c libreplay/early.h \
    libreplay/guess.c libreplay/guess.h \
    libreplay/idle.c libreplay/idle.h \
    libreplay/job.c libreplay/job.h \
    libreplay/log.c libreplay/log.h \
    libreplay/observer.c libreplay/observer.h \
    libreplay/state.c libreplay/state.h \
    libreplay/stop.c libreplay/stop.h \
    libreplay/serialized.c libreplay/serialized.h \
    libreplay/observe/capture.c libreplay/observe/capture.h \
    libreplay/observe/state.c libreplay/observe/state.h \
    libreplay/observe/trace.c libreplay/observe/trace.h

preload_PROGRAMS += libreplay/libsolo.so
libreplay_libsolo_so_CFLAGS = $(PRELOAD_CFLAGS)
libreplay_libsolo_so_LDFLAGS = $(SHIM_LINK_FLAGS) $(REPLAY_COMMON) $(PRELOAD_STRIP)
libreplay_libsolo_so_LDADD = $(call backends,solo) $(REPLAY_LIBS)
libreplay_libsolo_so_DEPENDENCIES = $(call backends,solo) libreplay/libcommon.a $(SHIM_ARCHIVES)
libreplay_libsolo_so_SOURCES = \
    libreplay/solo/log.c libreplay/solo/log.h \
    libreplay/solo/name.c \
    libreplay/solo/pdb.c \
    libreplay/solo/state.c libreplay/solo/state.h
