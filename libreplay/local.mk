# What any preload needs in order to replay clocks and entropy.
REPLAY_CLOCK_SOURCES = \
    libreplay/clock.c libreplay/clock.h \
    libreplay/deadline.c libreplay/deadline.h \
    libreplay/series.c libreplay/series.h

preload_PROGRAMS += libreplay/libreplay.so
libreplay_libreplay_so_SOURCES = \
    $(EXTRACT_SOURCES) $(REPLAY_CLOCK_SOURCES) \
    libreplay/capture.c libreplay/capture.h \
    libreplay/divergence.c libreplay/divergence.h \
    libreplay/guess.c libreplay/guess.h \
    libreplay/idle.c libreplay/idle.h \
    libreplay/log.c libreplay/log.h \
    libreplay/turns.c libreplay/turns.h \
    libreplay/observer.c libreplay/observer.h \
    libreplay/trace.c libreplay/trace.h \
    libreplay/stop.c libreplay/stop.h

REPLAY_MPI_SOURCES = \
    $(EXTRACT_MPI_SOURCES) \
    libreplay/mpi/arrivals.c libreplay/mpi/arrivals.h \
    libreplay/mpi/backend.c \
    libreplay/mpi/call.c \
    libreplay/mpi/capture.c \
    libreplay/mpi/completion.c \
    libreplay/mpi/expect.c libreplay/mpi/expect.h \
    libreplay/mpi/handlers.h \
    libreplay/mpi/life.c \
    libreplay/mpi/plain.c \
    libreplay/mpi/probe.c \
    libreplay/mpi/receive.c \
    libreplay/mpi/request.c \
    libreplay/mpi/result.c \
    libreplay/mpi/send.c \
    libreplay/mpi/settings.c \
    libreplay/mpi/trace_calls.c \
    libreplay/mpi/trace_collective.c libreplay/mpi/trace_collective.h \
    libreplay/mpi/wait.c libreplay/mpi/wait.h \
    libreplay/mpi/window.c

REPLAY_BACKENDS =
libreplay_libreplay_so_CFLAGS = $(PRELOAD_CFLAGS)
libreplay_libreplay_so_LDFLAGS = $(SHIM_LINK_FLAGS) $(PRELOAD_STRIP)
libreplay_libreplay_so_LDADD = $(REPLAY_BACKENDS) $(SHIM_LINK_LIBS)
libreplay_libreplay_so_DEPENDENCIES = $(REPLAY_BACKENDS) $(SHIM_ARCHIVES)
CLEANFILES += $(REPLAY_BACKENDS)

if HAVE_MPICH
REPLAY_BACKENDS += libreplay/mpich.o
noinst_LIBRARIES += libreplay/libmpich.a
libreplay_libmpich_a_SOURCES = $(REPLAY_MPI_SOURCES)
libreplay_libmpich_a_CFLAGS = $(PRELOAD_CFLAGS) $(MPICH_CPPFLAGS)
libreplay/mpich.o: libreplay/libmpich.a libshim/libmpich.a
	$(LINK_BACKEND)
endif

if HAVE_OPENMPI
REPLAY_BACKENDS += libreplay/openmpi.o
noinst_LIBRARIES += libreplay/libopenmpi.a
libreplay_libopenmpi_a_SOURCES = $(REPLAY_MPI_SOURCES)
libreplay_libopenmpi_a_CFLAGS = $(PRELOAD_CFLAGS) $(OPENMPI_CPPFLAGS)
libreplay/openmpi.o: libreplay/libopenmpi.a libshim/libopenmpi.a
	$(LINK_BACKEND)
endif
