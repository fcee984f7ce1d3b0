/* Accounts for every message and receive of a trace, by source line. */
#ifndef TOOLS_ANALYSIS_AUDIT_H
#define TOOLS_ANALYSIS_AUDIT_H

#include "tools/analysis/trace.h"

typedef enum {
    ITEM_MISMATCHED, /* a pair that disagrees in size */
    ITEM_UNRECEIVED, /* a message that no receive took */
    ITEM_UNMATCHED,  /* a receive, or a blocking probe, that took nothing and was not cancelled */
    ITEM_ORPHANED,   /* a receive whose send is not in the trace */
    ITEM_UNFINISHED, /* a pair whose receive the program never saw complete */
    ITEM_CANCELLED,
    ITEM_DELIVERED,
    ITEM_KINDS
} ItemKind;

typedef struct {
    ItemKind kind;
    uint32_t message, receive; /* one may be TRACE_NONE */
    const TraceMismatch *mismatch;
} Item;

/* The items of one kind whose sends share a line, and whose receives do. */
typedef struct {
    Item first;
    uint64_t count, bytes, unexpected, short_count;
} ItemGroup;

typedef struct {
    uint64_t counts[ITEM_KINDS];
    uint64_t messages, unexpected;
    ItemGroup *groups; /* by kind, and then the largest first */
    size_t group_count;
} MessageAudit;

/* Visits each message, by sender, and then each receive that has none. Unless `ranks` is NULL,
 * only those that a rank marked there sent or was to receive. */
void analysis_audit_each(const Trace *trace, const bool *ranks, void (*visit)(const Item *, void *),
                         void *context);

/* The caller frees the groups. */
void analysis_audit_build(const Trace *trace, const bool *ranks, MessageAudit *audit);

#endif
