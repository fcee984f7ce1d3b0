/* The definitions of an OTF2 archive: its clock, locations, regions and communicators. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/export/otf2.h"
#include "tools/export/selection.h"

enum { SYSTEM_ROOT = 0 };

typedef struct {
    const Otf2 *writer;
    const Trace *trace;
    OTF2_GlobalDefWriter *out;
    OTF2_StringRef string_count, empty;
    OTF2_GroupRef group_count;
} Definitions;

/* Whether `name` is `stem`, or its nonblocking, persistent or large-count form. */
static bool is_form_of(const char *name, const char *stem)
{
    name += strlen("MPI_");
    name += *name == 'I';
    if (strncasecmp(name, stem, strlen(stem)) != 0)
        return false;
    name += strlen(stem);
    return !*name || strcmp(name, "_c") == 0 || strncmp(name, "_init", strlen("_init")) == 0;
}

bool export_otf2_collective(unsigned call, OTF2_CollectiveOp *operation, OTF2_RegionRole *role)
{
#define ROW(stem, kind)                                                                            \
    {                                                                                              \
#stem, OTF2_COLLECTIVE_OP_##stem, OTF2_REGION_ROLE_##kind                                  \
    }
    static const struct {
        const char *stem;
        OTF2_CollectiveOp operation;
        OTF2_RegionRole role;
    } rows[] = {ROW(BARRIER, BARRIER),
                ROW(BCAST, COLL_ONE2ALL),
                ROW(SCATTER, COLL_ONE2ALL),
                ROW(SCATTERV, COLL_ONE2ALL),
                ROW(REDUCE, COLL_ALL2ONE),
                ROW(GATHER, COLL_ALL2ONE),
                ROW(GATHERV, COLL_ALL2ONE),
                ROW(ALLREDUCE, COLL_ALL2ALL),
                ROW(ALLGATHER, COLL_ALL2ALL),
                ROW(ALLGATHERV, COLL_ALL2ALL),
                ROW(ALLTOALL, COLL_ALL2ALL),
                ROW(ALLTOALLV, COLL_ALL2ALL),
                ROW(ALLTOALLW, COLL_ALL2ALL),
                ROW(REDUCE_SCATTER, COLL_ALL2ALL),
                ROW(REDUCE_SCATTER_BLOCK, COLL_ALL2ALL),
                ROW(SCAN, COLL_OTHER),
                ROW(EXSCAN, COLL_OTHER)};
#undef ROW
    const CallInfo *info = format_call_info(call);
    for (size_t i = 0; i < COUNT_OF(rows) && info->shape == SHAPE_COLLECTIVE; i++) {
        if (is_form_of(info->name, rows[i].stem)) {
            *operation = rows[i].operation;
            *role = rows[i].role;
            return true;
        }
    }
    return false;
}

static OTF2_StringRef define_string(Definitions *all, const char *text)
{
    OTF2_GlobalDefWriter_WriteString(all->out, all->string_count, text);
    return all->string_count++;
}

/* The same, and frees `text`. */
static OTF2_StringRef take_string(Definitions *all, char *text)
{
    OTF2_StringRef string = define_string(all, text);
    free(text);
    return string;
}

static void define_clock(const Definitions *all)
{
    uint64_t first = all->trace->duration;
    uint64_t last = 0;
    for (int rank = 0; rank < all->trace->size; rank++) {
        TraceSpan calls = all->writer->timeline->tracks[rank].calls;
        if (calls.first < calls.end) {
            first = MIN(first, analysis_call(all->trace, rank, calls.first).start);
            last = MAX(last, analysis_call(all->trace, rank, calls.end - 1).end);
        }
    }
    OTF2_GlobalDefWriter_WriteClockProperties(all->out, BILLION, first, MAX(first, last) - first,
                                              OTF2_UNDEFINED_TIMESTAMP);
}

static void define_locations(Definitions *all)
{
    OTF2_StringRef name = define_string(all, "replay");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(all->out, SYSTEM_ROOT, name,
                                             define_string(all, "machine"),
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (int rank = 0; rank < all->trace->size; rank++) {
        /* ViTE gives up on a location that has the name of its group. */
        name = take_string(all, base_format("process %d", rank));
        OTF2_GlobalDefWriter_WriteLocationGroup(all->out, (OTF2_LocationGroupRef)rank, name,
                                                OTF2_LOCATION_GROUP_TYPE_PROCESS, SYSTEM_ROOT,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
        name = take_string(all, base_format("rank %d", rank));
        OTF2_GlobalDefWriter_WriteLocation(
            all->out, (OTF2_LocationRef)rank, name, OTF2_LOCATION_TYPE_CPU_THREAD,
            all->writer->event_counts[rank], (OTF2_LocationGroupRef)rank);
    }
}

static OTF2_RegionRole role_of(unsigned call)
{
    OTF2_CollectiveOp operation;
    OTF2_RegionRole role = OTF2_REGION_ROLE_FUNCTION;
    Shape shape = format_call_info(call)->shape;
    if (shape == SHAPE_FILE)
        return OTF2_REGION_ROLE_FILE_IO;
    if (format_shape_is_point_to_point(shape))
        return OTF2_REGION_ROLE_POINT2POINT;
    export_otf2_collective(call, &operation, &role);
    return role;
}

static void define_regions(Definitions *all)
{
    OTF2_StringRef mpi = define_string(all, "MPI");
    OTF2_GlobalDefWriter_WriteParadigm(all->out, OTF2_PARADIGM_MPI, mpi,
                                       OTF2_PARADIGM_CLASS_PROCESS);
    OTF2_StringRef name = define_string(all, all->trace->program);
    OTF2_GlobalDefWriter_WriteRegion(all->out, REGION_PROGRAM, name, name, all->empty,
                                     OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_USER,
                                     OTF2_REGION_FLAG_NONE, all->empty, 0, 0);
    OTF2_RegionRef last = REGION_PROGRAM;
    for (uint32_t i = 0; i < all->trace->site_count; i++) {
        if (all->writer->regions[i] <= last)
            continue;
        TraceSite site = all->trace->sites[i];
        site.flags &= SITE_POLLS;
        name = take_string(all, export_site_name(&site));
        OTF2_GlobalDefWriter_WriteRegion(all->out, ++last, name, name, all->empty,
                                         role_of(site.call), OTF2_PARADIGM_MPI,
                                         OTF2_REGION_FLAG_NONE, mpi, 0, 0);
    }
}

static void define_places(Definitions *all)
{
    OTF2_StringRef name = define_string(all, "SOURCE_CODE_LOCATION");
    OTF2_GlobalDefWriter_WriteAttribute(all->out, ATTRIBUTE_PLACE, name,
                                        define_string(all, "Where the call was made"),
                                        OTF2_TYPE_SOURCE_CODE_LOCATION);
    for (uint32_t i = 0; i < all->trace->place_count; i++) {
        const TracePlace *place = &all->trace->places[i];
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(
            all->out, i, define_string(all, *place->file ? place->file : place->label),
            (uint32_t)place->line);
    }
}

/* `ranks` may be NULL, for every rank as a location. Processes outside the job are left out. */
static OTF2_GroupRef define_group(Definitions *all, const int32_t *ranks, int32_t size)
{
    uint64_t *members = base_alloc((size_t)size, sizeof *members);
    uint32_t count = 0;
    for (int32_t i = 0; i < size; i++)
        if (!ranks || ranks[i] >= 0)
            members[count++] = (uint64_t)(ranks ? ranks[i] : i);
    OTF2_GlobalDefWriter_WriteGroup(
        all->out, all->group_count, all->empty,
        ranks ? OTF2_GROUP_TYPE_COMM_GROUP : OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
        ranks ? OTF2_GROUP_FLAG_GLOBAL_MEMBERS : OTF2_GROUP_FLAG_NONE, count, members);
    free(members);
    return all->group_count++;
}

static void define_communicators(Definitions *all)
{
    define_group(all, NULL, all->trace->size);
    for (uint32_t i = 0; i < all->trace->comm_count; i++) {
        const TraceComm *comm = &all->trace->comms[i];
        OTF2_StringRef name = define_string(all, i == 0 ? "MPI_COMM_WORLD" : comm->name);
        OTF2_GroupRef group = define_group(all, comm->members, comm->size);
        if (comm->remote_size)
            OTF2_GlobalDefWriter_WriteInterComm(
                all->out, i, name, group,
                define_group(all, comm->members + comm->size, comm->remote_size),
                OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
        else
            OTF2_GlobalDefWriter_WriteComm(all->out, i, name, group, OTF2_UNDEFINED_COMM,
                                           OTF2_COMM_FLAG_NONE);
    }
}

/* Readers expect each location to have a file of definitions, even an empty one. */
static void define_nothing_locally(const Otf2 *writer)
{
    OTF2_Archive_OpenDefFiles(writer->archive);
    for (int rank = 0; rank < writer->timeline->trace->size; rank++)
        OTF2_Archive_CloseDefWriter(
            writer->archive, OTF2_Archive_GetDefWriter(writer->archive, (OTF2_LocationRef)rank));
    OTF2_Archive_CloseDefFiles(writer->archive);
}

void export_otf2_define(const Otf2 *writer)
{
    define_nothing_locally(writer);
    Definitions all = {.writer = writer,
                       .trace = writer->timeline->trace,
                       .out = OTF2_Archive_GetGlobalDefWriter(writer->archive)};
    define_clock(&all);
    all.empty = define_string(&all, "");
    define_locations(&all);
    define_regions(&all);
    define_places(&all);
    define_communicators(&all);
}
