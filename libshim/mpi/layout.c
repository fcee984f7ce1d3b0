#include "libshim/mpi/layout.h"

#include <stdlib.h>

#include "libshim/mpi/comm.h"
#include "libshim/os/answer.h"

/* A question that is asked once more than in the record gets the last answer again, so each answer
 * begins with its number. The members follow, as ranks of the parent. */
typedef struct {
    int ordinal;
    int members[];
} Split;

static uint64_t key_of_splits(void)
{
    return shim_answer_key("split by type", "");
}

static MPI_Comm parent_of(Call *call)
{
    return HANDLE(MPI_Comm, *shim_call_arg(call, 'c'));
}

/* Of the call just made, or NULL if it is of no concern. The caller frees it. */
static Split *read_split(Call *call, size_t *bytes)
{
    static _Thread_local int splits;
    int is_inter = true;
    if (call->id == CALL_MPI_Comm_split_type && !shim_comm(parent_of(call))->has_outsiders)
        REAL(MPI_Comm_test_inter)(parent_of(call), &is_inter);
    if (is_inter)
        return NULL;
    MPI_Comm made = *(MPI_Comm *)shim_pointer(*shim_call_arg(call, 'C'));
    int size = 0;
    if (made != MPI_COMM_NULL)
        REAL(MPI_Comm_size)(made, &size);
    *bytes = sizeof(Split) + (size_t)size * sizeof(int);
    Split *split = base_alloc(1, *bytes);
    split->ordinal = ++splits;
    if (size == 0)
        return split;
    int *own = base_alloc((size_t)size, sizeof *own);
    for (int i = 0; i < size; i++)
        own[i] = i;
    MPI_Group part;
    MPI_Group whole;
    REAL(MPI_Comm_group)(made, &part);
    REAL(MPI_Comm_group)(parent_of(call), &whole);
    REAL(MPI_Group_translate_ranks)(part, size, own, whole, split->members);
    REAL(MPI_Group_free)(&part);
    REAL(MPI_Group_free)(&whole);
    free(own);
    return split;
}

void shim_layout_keep(Call *call)
{
    size_t bytes;
    Split *split = read_split(call, &bytes);
    if (split)
        shim_answer_keep(key_of_splits(), split, bytes);
    free(split);
}

/* A rank that was killed in the call has no answer, and learns its place from its group. */
static void split_again(Call *call, const int *members, int count)
{
    MPI_Comm parent = parent_of(call);
    int size;
    int rank;
    REAL(MPI_Comm_size)(parent, &size);
    REAL(MPI_Comm_rank)(parent, &rank);
    struct {
        int color, key; /* the first is 0 for none */
    } *places = base_alloc((size_t)size, sizeof *places);
    for (int i = 0; i < count; i++) {
        if ((unsigned)members[i] < (unsigned)size && (unsigned)members[0] < (unsigned)size) {
            places[members[i]].color = members[0] + 1;
            places[members[i]].key = i;
        }
    }
    REAL(MPI_Allreduce)(MPI_IN_PLACE, places, 2 * size, MPI_INT, MPI_MAX, parent);
    MPI_Comm *made = shim_pointer(*shim_call_arg(call, 'C'));
    if (*made != MPI_COMM_NULL)
        REAL(MPI_Comm_free)(made);
    int color = places[rank].color ? places[rank].color : MPI_UNDEFINED;
    REAL(MPI_Comm_split)(parent, color, places[rank].key, made);
    free(places);
}

void shim_layout_follow(Call *call)
{
    size_t bytes;
    Split *now = read_split(call, &bytes);
    if (!now)
        return;
    Answer answer = {now, bytes};
    if (!shim_answer_recall(key_of_splits(), &answer) || answer.size < sizeof *now ||
        ((const Split *)answer.data)->ordinal != now->ordinal)
        answer = (Answer){now, bytes};
    const Split *recorded = answer.data;
    int differs = answer.size != bytes || memcmp(recorded, now, bytes) != 0;
    shim_unlock();
    REAL(MPI_Allreduce)(MPI_IN_PLACE, &differs, 1, MPI_INT, MPI_MAX, parent_of(call));
    if (differs)
        split_again(call, recorded->members,
                    recorded == now ? 0 : (int)((answer.size - sizeof *now) / sizeof(int)));
    shim_lock();
    free(now);
}
