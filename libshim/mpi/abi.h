/* The shim's MPI side: what recording and replay both have to know about MPI.
 *
 * A record cannot hold MPI's handles, which differ from run to run, and a handle does not say what
 * it stands for. So this folder follows the program's communicators, requests, windows and error
 * handlers, and reads a call's arguments into the forms that the handlers use.
 *
 * This header is mpi.h, made usable without linking to an MPI. MPICH, Open MPI and the standard ABI
 * disagree on every type and constant, so whatever includes it is compiled once for each family. A
 * backend built against one version serves the later ones of its family, whose ABI is the same.
 *
 * The standard ABI leaves a status's fields and a library's habits open. Its backend takes those of
 * MPICH, and core/bind.c refuses any other library.
 */
#ifndef LIBSHIM_MPI_ABI_H
#define LIBSHIM_MPI_ABI_H

#include <limits.h>
#include <mpi.h>

#include "libformat/event.h"
#include "libshim/core/bind.h"
#include "libshim/core/dispatch.h"

/* The MPI library's function of this name, with its prototype. */
#define REAL(name) ((__typeof__(&name))shim_binding->real[CALL_##name])

/* The same with words for arguments, for a function that these headers may lack. */
#define REAL_WORDS(name, ...)                                                                      \
    shim_invoke(shim_binding->real[CALL_##name], (Word[CALL_MAX_ARITY]){__VA_ARGS__})

#ifdef OPEN_MPI

#define SHIM_BACKEND shim_backend_openmpi
#define HANDLE(type, word) ((type)shim_pointer(word))
#define WORD(handle) ((Word)(handle))

enum { HANDLE_SPACING = 128 }; /* handles point to objects of at least this size */

/* Predefined handles are the addresses of the library's variables. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global)                                                       \
    __extension__({                                                                                \
        static void *address;                                                                      \
        (type)(LIKELY(address) ? address : (address = shim_bind_symbol(#global)));                 \
    })

static inline int64_t shim_status_bytes(const MPI_Status *status)
{
    return (int64_t)status->_ucount;
}

static inline bool shim_status_cancelled(const MPI_Status *status)
{
    return status->_cancelled;
}

static inline void shim_status_set(MPI_Status *status, int64_t bytes, bool cancelled)
{
    status->_ucount = (size_t)bytes;
    status->_cancelled = cancelled;
}

static inline bool shim_request_is_shared(MPI_Request handle)
{
    return handle == OMPI_PREDEFINED_GLOBAL(MPI_Request, ompi_request_empty);
}

#else

#ifdef MPI_ABI_VERSION
#define SHIM_BACKEND shim_backend_abi
#define HANDLE(type, word) ((type)shim_pointer(word))
#define WORD(handle) ((Word)(handle))
#define COUNT_LOW MPI_internal[0]
#define COUNT_HIGH_AND_CANCELLED MPI_internal[1]
#else
#define SHIM_BACKEND shim_backend_mpich
#define HANDLE(type, word) ((type)(word))
#define WORD(handle) ((Word)(unsigned)(handle))
#define COUNT_LOW count_lo
#define COUNT_HIGH_AND_CANCELLED count_hi_and_cancelled
#endif

enum { HANDLE_SPACING = 1 };

/* The analyser thinks that a local status may be at the address MPI_STATUS_IGNORE.
 * NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult) */
static inline int64_t shim_status_bytes(const MPI_Status *status)
{
    return (int64_t)((unsigned)status->COUNT_HIGH_AND_CANCELLED >> 1) << 32 |
           (unsigned)status->COUNT_LOW;
}

static inline bool shim_status_cancelled(const MPI_Status *status)
{
    return status->COUNT_HIGH_AND_CANCELLED & 1;
}
/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */

static inline void shim_status_set(MPI_Status *status, int64_t bytes, bool cancelled)
{
    status->COUNT_LOW = (int)bytes;
    status->COUNT_HIGH_AND_CANCELLED = (int)((uint64_t)bytes >> 32 << 1 | cancelled);
}

/* Whether MPI gives this handle to operations that complete at once. It needs no freeing. */
static inline bool shim_request_is_shared(MPI_Request handle)
{
    return WORD(handle) >> 30 == 1;
}

#endif

/* Only runs of handles are scattered. Those that MPI makes in a row stay neighbours, so that a walk
 * through a table too large for the cache does not miss at each step. */
static inline size_t shim_handle_hash(Word handle)
{
    enum { RUN = 256 };
    Word ordinal = handle / HANDLE_SPACING;
    return (size_t)(ordinal + (ordinal / RUN * 0x9e3779b97f4a7c15U >> 32));
}

/* A rank as records spell it. */
static inline int32_t shim_peer(int rank)
{
    if (LIKELY(rank >= 0))
        return rank;
    if (rank == MPI_ANY_SOURCE)
        return WILDCARD;
    if (rank == MPI_PROC_NULL)
        return PEER_PROC_NULL;
    return rank == MPI_ROOT ? PEER_ROOT : rank;
}

/* The same for a tag. Swapping the two values keeps an invalid tag invalid. */
static inline int32_t shim_tag(int tag)
{
    if ((int)MPI_ANY_TAG == WILDCARD || LIKELY(tag >= 0))
        return tag;
    if (tag == MPI_ANY_TAG)
        return WILDCARD;
    return tag == WILDCARD ? MPI_ANY_TAG : tag;
}

static inline int shim_error_class(int code)
{
    int class = code;
    if (code != MPI_SUCCESS)
        REAL(MPI_Error_class)(code, &class);
    return class;
}

#endif
