/* Prints everything that the reader API gives for a record, as JSON Lines. It uses no MPI. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <mpirr/reader.h>

/* The last number is no field yet, as when a newer program meets an older library. */
enum { FIELDS = MPIRR_FIELD_POSTING + 2 };

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void print_rank(mpirr_rank *rank)
{
    printf("{\"events\":[");
    const char *comma = "";
    for (const mpirr_event *event; (event = mpirr_rank_next(rank)); comma = ",") {
        printf("%s[\"%s\",\"%s\",\"%s\"", comma, mpirr_event_name(event),
               or_empty(mpirr_event_call(event)), or_empty(mpirr_event_comm(event)));
        for (int field = 0; field < FIELDS; field++)
            printf(",%" PRId64, mpirr_event_get(event, (mpirr_field)field));
        printf("]");
    }
    int code;
    mpirr_ending ending = mpirr_rank_ending(rank, &code);
    printf("],\"status\":%d,\"ending\":[%d,%d],\"rank\":\"%s\"}\n", mpirr_rank_status(rank, NULL),
           ending, code, or_empty(mpirr_rank_get(rank, "rank", 0)));
}

int main(int argc, char **argv)
{
    mpirr_record *record = mpirr_record_open(argc > 1 ? argv[1] : NULL);
    if (chdir("/") != 0 || mpirr_api_version() < MPIRR_API_VERSION)
        return 1;
    printf("{\"version\":\"%s\",\"status\":%d,\"arg\":[\"%s\",\"%s\"]}\n", mpirr_version(),
           mpirr_record_status(record, NULL), or_empty(mpirr_record_get(record, "arg", 1)),
           or_empty(mpirr_record_get(record, "arg", 99)));
    /* One more than there are. */
    for (int number = 0; number <= mpirr_record_size(record); number++) {
        mpirr_rank *rank = mpirr_rank_open(record, number);
        print_rank(rank);
        mpirr_rank_close(rank);
    }
    mpirr_record_close(record);
    return 0;
}
