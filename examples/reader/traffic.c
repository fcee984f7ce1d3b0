/* Prints how many messages and bytes each rank of a record received from each other rank.
 *
 *     cc traffic.c $(pkg-config --cflags --libs mpirr) -o traffic
 *     ./traffic mpirr-1
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpirr/reader.h>

typedef struct {
    int64_t messages, bytes;
} Traffic;

/* Returns 0 if the rank's record is whole. */
static int print_rank(const mpirr_record *record, int number)
{
    int size = mpirr_record_size(record);
    Traffic *from = calloc((size_t)size, sizeof *from);
    if (!from)
        return 1;
    mpirr_rank *rank = mpirr_rank_open(record, number);
    for (const mpirr_event *event; (event = mpirr_rank_next(rank));) {
        int64_t source = mpirr_event_get(event, MPIRR_FIELD_WORLD_PEER);
        int64_t bytes = mpirr_event_get(event, MPIRR_FIELD_BYTES);
        if (strcmp(mpirr_event_name(event), "receive") != 0 || source < 0 || source >= size)
            continue;
        from[source].messages++;
        from[source].bytes += bytes < 0 ? 0 : bytes;
    }
    for (int source = 0; source < size; source++)
        if (from[source].messages)
            printf("%d -> %d: %" PRId64 " messages, %" PRId64 " bytes\n", source, number,
                   from[source].messages, from[source].bytes);
    const char *problem;
    int damaged = mpirr_rank_status(rank, &problem) != MPIRR_OK;
    if (damaged)
        fprintf(stderr, "traffic: %s\n", problem);
    mpirr_rank_close(rank);
    free(from);
    return damaged;
}

int main(int argc, char **argv)
{
    mpirr_record *record = mpirr_record_open(argc > 1 ? argv[1] : NULL);
    const char *problem;
    int damaged = mpirr_record_status(record, &problem) != MPIRR_OK;
    if (damaged)
        fprintf(stderr, "traffic: %s\n", problem);
    for (int number = 0; number < mpirr_record_size(record); number++)
        damaged |= print_rank(record, number);
    mpirr_record_close(record);
    return damaged;
}
