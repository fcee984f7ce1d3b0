/* The mutable state of an extract that is being captured or served.
 *
 * Who: libreplay/extract/, where each member is written by the module that is named beside it. Its
 * two users, the capture and solo/, set `differs` and keep `requests`; otherwise they only read.
 *
 * Lock: that of libshim/core/thread.h.
 *
 * Shared with the outside: in a capture, `spool` is a shared mapping that the mpirr command also
 * has, with the descriptor of the extract. When serving, nothing is written: `readers` use the
 * descriptor in solo.file, each at an offset of its own.
 */
#ifndef LIBREPLAY_EXTRACT_STATE_H
#define LIBREPLAY_EXTRACT_STATE_H

#include "libbase/map.h"
#include "libformat/extract.h"
#include "libshim/core/call.h"

typedef struct Operation Operation;
typedef struct Delivery Delivery;
typedef struct Region Region;
typedef struct CallFrame CallFrame;

enum { MAX_SYMBOLS = 16383, PREDEFINED_ATTRIBUTES = 6 };

/* A short series of numbers. A zeroed one is empty, and ready for writing. */
typedef struct {
    bool reading;
    Bytes in;
    uint8_t *data;
    size_t size, capacity;
} Note;

typedef struct {
    /* serialize.c */
    bool serving;
    void (*differs)(void); /* if set, it is told when a check of sent data fails */
    Spool *spool;
    SectionReader readers[SECTION_COUNT];
    SectionTotals totals;
    Note note; /* of the next call to return */
    bool note_is_open;
    uint64_t checks, unchecked, first_unchecked;

    /* serialize.c: the notes that have been seen before. */
    struct {
        Map by_hash;
        size_t count;
        uint8_t *spellings;
        size_t capacity, ends[MAX_SYMBOLS + 2];
    } symbols;

    /* mpi/operation.c */
    Map requests; /* operations by their request's handle */
    struct {
        Operation **all, *spare;
        size_t count, capacity;
    } operations;
    struct {
        Delivery *all;
        size_t count, capacity;
    } deliveries;

    /* mpi/query.c */
    struct {
        Map identities, answers;
        uint64_t last_identity;
        Note question, answer;
        int attributes[PREDEFINED_ATTRIBUTES]; /* the program is given pointers to these */
    } queries;

    /* mpi/window.c */
    struct {
        Region *all;
        size_t count, capacity;
    } regions;

    CallFrame *spare_frames; /* mpi/frame.c */
} Extract;

SHARED Extract extract;

#endif
