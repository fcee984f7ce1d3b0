preload_PROGRAMS += libsolo/libsolo.so
libsolo_libsolo_so_SOURCES = \
    $(EXTRACT_SOURCES) $(REPLAY_CLOCK_SOURCES) \
    libsolo/log.c libsolo/log.h

SOLO_MPI_SOURCES = \
    $(EXTRACT_MPI_SOURCES) \
    libsolo/mpi/backend.c \
    libsolo/mpi/divergence.c \
    libsolo/mpi/life.c \
    libsolo/mpi/serve.c libsolo/mpi/serve.h \
    libsolo/mpi/standin.c libsolo/mpi/standin.h

SOLO_BACKENDS =
libsolo_libsolo_so_CFLAGS = $(PRELOAD_CFLAGS)
libsolo_libsolo_so_LDFLAGS = $(SHIM_LINK_FLAGS) $(PRELOAD_STRIP)
libsolo_libsolo_so_LDADD = $(SOLO_BACKENDS) $(SHIM_LINK_LIBS)
libsolo_libsolo_so_DEPENDENCIES = $(SOLO_BACKENDS) $(SHIM_ARCHIVES)
CLEANFILES += $(SOLO_BACKENDS)

if HAVE_MPICH
SOLO_BACKENDS += libsolo/mpich.o
noinst_LIBRARIES += libsolo/libmpich.a
libsolo_libmpich_a_SOURCES = $(SOLO_MPI_SOURCES)
libsolo_libmpich_a_CFLAGS = $(PRELOAD_CFLAGS) $(MPICH_CPPFLAGS)
libsolo/mpich.o: libsolo/libmpich.a libshim/libmpich.a
	$(LINK_BACKEND)
endif

if HAVE_OPENMPI
SOLO_BACKENDS += libsolo/openmpi.o
noinst_LIBRARIES += libsolo/libopenmpi.a
libsolo_libopenmpi_a_SOURCES = $(SOLO_MPI_SOURCES)
libsolo_libopenmpi_a_CFLAGS = $(PRELOAD_CFLAGS) $(OPENMPI_CPPFLAGS)
libsolo/openmpi.o: libsolo/libopenmpi.a libshim/libopenmpi.a
	$(LINK_BACKEND)
endif
