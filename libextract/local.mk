# What the capture in libreplay shares with libsolo. Each builds these sources into itself.
EXTRACT_SOURCES = libextract/tape.c libextract/tape.h libshim/queries.c

EXTRACT_MPI_SOURCES = \
    libextract/mpi/memory.c libextract/mpi/memory.h \
    libextract/mpi/operation.c libextract/mpi/operation.h \
    libextract/mpi/query.c libextract/mpi/query.h \
    libextract/mpi/visit.c libextract/mpi/visit.h \
    libextract/mpi/window.c libextract/mpi/window.h
