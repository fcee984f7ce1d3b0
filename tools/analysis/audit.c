#include "tools/analysis/audit.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/grow.h"
#include "tools/analysis/show.h"

typedef struct {
    const Trace *trace;
    MessageAudit *audit;
    Map groups;
} Counter;

static int compare_mismatches(const void *key, const void *item)
{
    uint32_t a = *(const uint32_t *)key;
    uint32_t b = ((const TraceMismatch *)item)->receive;
    return (a > b) - (a < b);
}

static Item message_item(const Trace *trace, uint32_t message)
{
    Item item = {ITEM_UNRECEIVED, message, analysis_message(trace, message).receive, NULL};
    if (item.receive == TRACE_NONE)
        return item;
    if (trace->mismatch_count)
        item.mismatch = bsearch(&item.receive, trace->mismatches, trace->mismatch_count,
                                sizeof *trace->mismatches, compare_mismatches);
    bool is_done = analysis_receive(trace, item.receive).done_call != TRACE_NONE;
    item.kind = item.mismatch ? ITEM_MISMATCHED : is_done ? ITEM_DELIVERED : ITEM_UNFINISHED;
    return item;
}

void analysis_audit_each(const Trace *trace, const bool *ranks, void (*visit)(const Item *, void *),
                         void *context)
{
    for (uint32_t i = 0; i < trace->message_count; i++) {
        if (!ranks || ranks[analysis_message(trace, i).sender] ||
            ranks[analysis_message(trace, i).receiver]) {
            Item item = message_item(trace, i);
            visit(&item, context);
        }
    }
    for (uint32_t i = 0; i < trace->receive_count; i++) {
        uint32_t flags = analysis_receive(trace, i).flags;
        ItemKind kind = flags & RECEIVE_CANCELLED ? ITEM_CANCELLED
                        : flags & RECEIVE_ORPHAN  ? ITEM_ORPHANED
                                                  : ITEM_UNMATCHED;
        if (analysis_receive(trace, i).message == TRACE_NONE &&
            (!ranks || ranks[analysis_receive_rank(trace, i)]))
            visit(&(Item){kind, TRACE_NONE, i, NULL}, context);
    }
}

static uint64_t line_key(const TraceSite *site)
{
    return (uint64_t)site->place << 16 | site->call;
}

static void count_item(const Item *item, void *context)
{
    Counter *counter = context;
    const Trace *trace = counter->trace;
    MessageAudit *audit = counter->audit;
    uint64_t send = 0;
    uint64_t receive = 0;
    if (item->message != TRACE_NONE)
        send = line_key(analysis_message_site(trace, item->message));
    if (item->receive != TRACE_NONE) {
        int rank = item->message == TRACE_NONE ? analysis_receive_rank(trace, item->receive)
                                               : analysis_message(trace, item->message).receiver;
        receive = line_key(
            analysis_call_site(trace, rank, analysis_receive(trace, item->receive).post_call));
    }
    MapEntry *entry = base_map_put(&counter->groups, send * ITEM_KINDS + item->kind, receive);
    if (!entry->number)
        entry->number =
            1 + ANALYSIS_APPEND(audit->groups, audit->group_count, (ItemGroup){.first = *item});
    ItemGroup *group = &audit->groups[entry->number - 1];
    group->count++;
    audit->counts[item->kind]++;
    if (item->message == TRACE_NONE)
        return;
    TraceMessage message = analysis_message(trace, item->message);
    bool unexpected = message.flags & MESSAGE_UNEXPECTED;
    group->bytes += (uint64_t)MAX(message.bytes, 0);
    group->unexpected += unexpected;
    group->short_count += !!(message.flags & MESSAGE_SHORT);
    audit->messages++;
    audit->unexpected += unexpected;
}

static int compare_groups(const void *left, const void *right)
{
    const ItemGroup *a = left;
    const ItemGroup *b = right;
    if (a->first.kind != b->first.kind)
        return a->first.kind < b->first.kind ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->first.message != b->first.message)
        return a->first.message < b->first.message ? -1 : 1;
    return a->first.receive < b->first.receive ? -1 : 1;
}

void analysis_audit_build(const Trace *trace, const bool *ranks, MessageAudit *audit)
{
    *audit = (MessageAudit){0};
    Counter counter = {.trace = trace, .audit = audit};
    analysis_audit_each(trace, ranks, count_item, &counter);
    base_map_clear(&counter.groups);
    if (audit->group_count)
        qsort(audit->groups, audit->group_count, sizeof *audit->groups, compare_groups);
}
