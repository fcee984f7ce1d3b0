/* The events and markers of an OTF2 archive. */
#include "tools/export/otf2.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/export/formats.h"

#define ARCHIVE_NAME "traces"

/* A request's id is its index in the trace and which array that is in. */
static uint64_t request_id(DoneKind kind, uint32_t index)
{
    return (uint64_t)index << 2 | kind;
}

typedef struct {
    const Timeline *timeline;
    const Trace *trace;
    const uint32_t *parts_shown; /* of each collective instance */
    OTF2_EvtWriter *events;
    Visit visit;
} Location;

static bool shows_part(const Timeline *timeline, int rank, TraceCollective part)
{
    TraceSpan calls = timeline->tracks[rank].calls;
    return export_span_has(calls, part.enter_call) && export_span_has(calls, part.done_call);
}

static uint32_t *count_parts_shown(const Timeline *timeline)
{
    const Trace *trace = timeline->trace;
    uint32_t *counts = base_alloc(trace->instance_count, sizeof *counts);
    for (int rank = 0; rank < trace->size; rank++) {
        TraceSpan parts = trace->ranks[rank].collectives;
        for (uint32_t i = parts.first; i < parts.end; i++)
            counts[analysis_collective(trace, i).instance] +=
                shows_part(timeline, rank, analysis_collective(trace, i));
    }
    return counts;
}

/* An analyser replays each collective, so one that lacks a part must stay a plain region. */
static bool whole_collective(const Location *at, TraceCollective part, OTF2_CollectiveOp *operation)
{
    const TraceComm *comm = &at->trace->comms[part.comm];
    OTF2_RegionRole role;
    return comm->remote_size == 0 && at->parts_shown[part.instance] == (uint32_t)comm->size &&
           export_otf2_collective(
               analysis_call_site(at->trace, at->visit.rank, part.enter_call)->call, operation,
               &role);
}

static bool completes_later(const Location *at, TraceMessage message)
{
    return message.done_call != message.send_call &&
           export_span_has(at->timeline->tracks[message.sender].calls, message.done_call);
}

static uint64_t length_of(TraceMessage message)
{
    return (uint64_t)MAX(message.bytes, 0);
}

static void put_posts(const Location *at, TraceSpan posts)
{
    for (uint32_t i = posts.first; i < posts.end; i++) {
        TraceReceive receive = analysis_receive(at->trace, i);
        if (receive.done_call != receive.post_call &&
            export_receive_arrow(at->timeline, i) != TRACE_NONE)
            OTF2_EvtWriter_MpiIrecvRequest(at->events, NULL, at->visit.start,
                                           request_id(DONE_RECEIVE, i));
    }
}

static void put_send(const Location *at, uint32_t index)
{
    TraceMessage message = analysis_message(at->trace, index);
    if (completes_later(at, message))
        OTF2_EvtWriter_MpiIsend(at->events, NULL, at->visit.start, (uint32_t)message.receiver,
                                message.comm, (uint32_t)message.tag, length_of(message),
                                request_id(DONE_SEND, index));
    else
        OTF2_EvtWriter_MpiSend(at->events, NULL, at->visit.start, (uint32_t)message.receiver,
                               message.comm, (uint32_t)message.tag, length_of(message));
}

static void put_receive(const Location *at, TraceMessage message)
{
    if (analysis_receive(at->trace, message.receive).post_call != at->visit.index)
        OTF2_EvtWriter_MpiIrecv(at->events, NULL, at->visit.end, (uint32_t)message.sender,
                                message.comm, (uint32_t)message.tag, length_of(message),
                                request_id(DONE_RECEIVE, message.receive));
    else
        OTF2_EvtWriter_MpiRecv(at->events, NULL, at->visit.end, (uint32_t)message.sender,
                               message.comm, (uint32_t)message.tag, length_of(message));
}

static void put_collective_begin(const Location *at, uint32_t index)
{
    TraceCollective part = analysis_collective(at->trace, index);
    OTF2_CollectiveOp operation;
    if (!whole_collective(at, part, &operation))
        return;
    if (part.done_call == part.enter_call)
        OTF2_EvtWriter_MpiCollectiveBegin(at->events, NULL, at->visit.start);
    else
        OTF2_EvtWriter_NonBlockingCollectiveRequest(at->events, NULL, at->visit.start,
                                                    request_id(DONE_COLLECTIVE, index));
}

static void put_collective_end(const Location *at, uint32_t index)
{
    TraceCollective part = analysis_collective(at->trace, index);
    OTF2_CollectiveOp operation;
    if (!whole_collective(at, part, &operation))
        return;
    uint32_t root = part.root < 0 ? OTF2_COLLECTIVE_ROOT_NONE : (uint32_t)part.root;
    if (part.done_call == part.enter_call)
        OTF2_EvtWriter_MpiCollectiveEnd(at->events, NULL, at->visit.end, operation, part.comm, root,
                                        (uint64_t)part.sent, (uint64_t)part.received);
    else
        OTF2_EvtWriter_NonBlockingCollectiveComplete(
            at->events, NULL, at->visit.end, operation, part.comm, root, (uint64_t)part.sent,
            (uint64_t)part.received, request_id(DONE_COLLECTIVE, index));
}

static void put_done(const Location *at, uint32_t index)
{
    TraceDone done = analysis_done(at->trace, index);
    uint32_t arrow = export_done_arrow(at->timeline, index);
    if (arrow != TRACE_NONE)
        put_receive(at, analysis_message(at->trace, arrow));
    else if (done.kind == DONE_COLLECTIVE)
        put_collective_end(at, done.index);
    else if (done.kind == DONE_SEND && export_has_arrow(at->timeline, done.index) &&
             completes_later(at, analysis_message(at->trace, done.index)))
        OTF2_EvtWriter_MpiIsendComplete(at->events, NULL, at->visit.end,
                                        request_id(DONE_SEND, done.index));
}

static void put_call(const Location *at, OTF2_RegionRef region, OTF2_AttributeList *attributes)
{
    const Visit *visit = &at->visit;
    OTF2_AttributeList_AddSourceCodeLocationRef(attributes, ATTRIBUTE_PLACE,
                                                at->trace->sites[visit->site].place);
    OTF2_EvtWriter_Enter(at->events, attributes, visit->start, region);
    put_posts(at, visit->posts);
    for (uint32_t i = visit->sends.first; i < visit->sends.end; i++)
        if (export_has_arrow(at->timeline, i))
            put_send(at, i);
    for (uint32_t i = visit->collectives.first; i < visit->collectives.end; i++)
        put_collective_begin(at, i);
    for (uint32_t i = visit->dones.first; i < visit->dones.end; i++)
        put_done(at, i);
    OTF2_EvtWriter_Leave(at->events, NULL, visit->end, region);
}

static void put_track(const Otf2 *writer, Location *at)
{
    /* Readers pair messages in the order of posting, which receives posted earlier must keep. */
    TraceSpan earlier_posts = at->visit.posts;
    if (!export_visit_next(at->timeline, &at->visit))
        return;
    OTF2_AttributeList *attributes = OTF2_AttributeList_New();
    OTF2_EvtWriter_Enter(at->events, NULL, at->visit.start, REGION_PROGRAM);
    put_posts(at, earlier_posts);
    do
        put_call(at, writer->regions[at->visit.site], attributes);
    while (export_visit_next(at->timeline, &at->visit));
    OTF2_EvtWriter_Leave(at->events, NULL, at->visit.end, REGION_PROGRAM);
    OTF2_AttributeList_Delete(attributes);
}

static void put_events(const Otf2 *writer)
{
    const Timeline *timeline = writer->timeline;
    uint32_t *parts_shown = count_parts_shown(timeline);
    OTF2_Archive_OpenEvtFiles(writer->archive);
    for (int rank = 0; rank < timeline->trace->size; rank++) {
        Location at = {timeline, timeline->trace, parts_shown,
                       OTF2_Archive_GetEvtWriter(writer->archive, (OTF2_LocationRef)rank),
                       export_visit_before(timeline, rank)};
        put_track(writer, &at);
        OTF2_EvtWriter_GetNumberOfEvents(at.events, &writer->event_counts[rank]);
        OTF2_Archive_CloseEvtWriter(writer->archive, at.events);
    }
    OTF2_Archive_CloseEvtFiles(writer->archive);
    free(parts_shown);
}

static void put_marks(const Timeline *timeline, const Visit *visit, OTF2_MarkerWriter *markers)
{
    const Marks *marks = export_visit_marks(timeline, visit);
    for (size_t i = 0; i < marks->count; i++) {
        char *text = export_mark_text(timeline->trace, &marks->items[i]);
        OTF2_MarkerWriter_WriteMarker(markers, visit->end, 0, marks->items[i].kind,
                                      OTF2_MARKER_SCOPE_LOCATION, (uint64_t)visit->rank, text);
        free(text);
    }
}

static void put_markers(const Otf2 *writer)
{
    static const OTF2_MarkerSeverity severities[MARK_KINDS] = {
        OTF2_SEVERITY_MEDIUM, OTF2_SEVERITY_LOW, OTF2_SEVERITY_HIGH};
    const Trace *trace = writer->timeline->trace;
    OTF2_MarkerWriter *markers = OTF2_Archive_GetMarkerWriter(writer->archive);
    for (MarkKind kind = 0; kind < MARK_KINDS; kind++)
        OTF2_MarkerWriter_WriteDefMarker(markers, kind, PACKAGE_NAME, export_mark_name(kind),
                                         severities[kind]);
    for (int rank = 0; rank < trace->size; rank++) {
        Visit visit = export_visit_before(writer->timeline, rank);
        while (export_visit_next(writer->timeline, &visit))
            put_marks(writer->timeline, &visit, markers);
    }
    OTF2_Archive_CloseMarkerWriter(writer->archive, markers);
}

static OTF2_RegionRef *number_regions(const Trace *trace)
{
    OTF2_RegionRef *regions = base_alloc(trace->site_count, sizeof *regions);
    Map numbers = {0};
    for (uint32_t i = 0; i < trace->site_count; i++) {
        const TraceSite *site = &trace->sites[i];
        MapEntry *entry = base_map_put(&numbers, site->call, site->flags & SITE_POLLS);
        if (!entry->number)
            entry->number = numbers.count;
        regions[i] = (OTF2_RegionRef)entry->number;
    }
    base_map_clear(&numbers);
    return regions;
}

static OTF2_ErrorCode give_up(void *context, const char *file, uint64_t line, const char *function,
                              OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)context, (void)file, (void)line, (void)function, (void)format, (void)arguments;
    if (code > OTF2_SUCCESS || code == OTF2_ABORT)
        export_output_fail(OTF2_Error_GetDescription(code));
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

static void write_otf2(const char *dir, const void *subject)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    const Timeline *timeline = subject;
    OTF2_Error_RegisterCallback(give_up, NULL);
    /* A chunk must hold the longest definition, which is a group of all the ranks. */
    uint64_t definition_chunk =
        MIN(OTF2_CHUNK_SIZE_MIN * (1 + (uint64_t)timeline->trace->size * 10 / OTF2_CHUNK_SIZE_MIN),
            OTF2_CHUNK_SIZE_MAX);
    Otf2 writer = {timeline,
                   OTF2_Archive_Open(dir, ARCHIVE_NAME, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                     definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE),
                   number_regions(timeline->trace),
                   base_alloc((size_t)timeline->trace->size, sizeof(uint64_t))};
    OTF2_Archive_SetFlushCallbacks(writer.archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(writer.archive);
    OTF2_Archive_SetCreator(writer.archive, PACKAGE_STRING);
    OTF2_Archive_SetDescription(writer.archive, "The times are those of a traced replay.");
    put_events(&writer);
    put_markers(&writer);
    export_otf2_define(&writer);
    OTF2_Archive_Close(writer.archive);
    free(writer.regions);
    free(writer.event_counts);
}

const OutputKind export_otf2 = {
    .what = "an OTF2 export",
    .signature = PACKAGE_NAME " ",
    .write_folder = write_otf2,
    .anchor = ARCHIVE_NAME ".otf2",
    .members = (const char *const[]){ARCHIVE_NAME, ARCHIVE_NAME ".otf2", ARCHIVE_NAME ".def",
                                     ARCHIVE_NAME ".marker", ARCHIVE_NAME "/[0-9]*.evt",
                                     ARCHIVE_NAME "/[0-9]*.def", NULL}};
