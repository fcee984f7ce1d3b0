preload_PROGRAMS += librecord/librecord.so
librecord_librecord_so_SOURCES = \
    librecord/clock.c librecord/clock.h \
    librecord/log.c librecord/log.h

RECORD_MPI_SOURCES = \
    librecord/mpi/backend.c \
    librecord/mpi/completion.c \
    librecord/mpi/fates.c librecord/mpi/fates.h \
    librecord/mpi/handlers.h \
    librecord/mpi/inner.c librecord/mpi/inner.h \
    librecord/mpi/life.c \
    librecord/mpi/plain.c \
    librecord/mpi/probe.c \
    librecord/mpi/receive.c \
    librecord/mpi/request.c \
    librecord/mpi/result.c \
    librecord/mpi/send.c \
    librecord/mpi/settings.c librecord/mpi/settings.h \
    librecord/mpi/steer/chaos.c librecord/mpi/steer/follow.c librecord/mpi/steer/hooks.c \
    librecord/mpi/steer/steer.c librecord/mpi/steer/steer.h \
    librecord/mpi/steer/turn.c librecord/mpi/steer/turn.h \
    librecord/mpi/wait.c librecord/mpi/wait.h \
    librecord/mpi/window.c

RECORD_BACKENDS =
librecord_librecord_so_CFLAGS = $(PRELOAD_CFLAGS)
librecord_librecord_so_LDFLAGS = $(SHIM_LINK_FLAGS)
librecord_librecord_so_LDADD = $(RECORD_BACKENDS) $(SHIM_LINK_LIBS)
librecord_librecord_so_DEPENDENCIES = $(RECORD_BACKENDS) $(SHIM_ARCHIVES)
CLEANFILES += $(RECORD_BACKENDS)

if HAVE_MPICH
RECORD_BACKENDS += librecord/mpich.o
noinst_LIBRARIES += librecord/libmpich.a
librecord_libmpich_a_SOURCES = $(RECORD_MPI_SOURCES)
librecord_libmpich_a_CFLAGS = $(PRELOAD_CFLAGS) $(MPICH_CPPFLAGS)
librecord/mpich.o: librecord/libmpich.a libshim/libmpich.a
	$(LINK_BACKEND)
endif

if HAVE_OPENMPI
RECORD_BACKENDS += librecord/openmpi.o
noinst_LIBRARIES += librecord/libopenmpi.a
librecord_libopenmpi_a_SOURCES = $(RECORD_MPI_SOURCES)
librecord_libopenmpi_a_CFLAGS = $(PRELOAD_CFLAGS) $(OPENMPI_CPPFLAGS)
librecord/openmpi.o: librecord/libopenmpi.a libshim/libopenmpi.a
	$(LINK_BACKEND)
endif
