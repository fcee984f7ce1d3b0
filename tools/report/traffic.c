/* The traffic matrix. In a large job each row and column stands for a block of ranks. */
#include <stdlib.h>
#include <sys/param.h>

#include "tools/report/report.h"

enum { MOST_SIDE = 128 };

static json_t *cells_json(const double *cells, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(cells[i]));
    return array;
}

json_t *report_traffic(const Trace *trace)
{
    int block = howmany(trace->size, MOST_SIDE);
    int side = howmany(trace->size, block);
    size_t count = (size_t)side * (size_t)side;
    double *messages = base_alloc(count, sizeof *messages);
    double *bytes = base_alloc(count, sizeof *bytes);
    for (uint32_t i = 0; i < trace->message_count; i++) {
        TraceMessage message = analysis_message(trace, i);
        if (message.receiver < 0)
            continue;
        int cell = message.sender / block * side + message.receiver / block;
        messages[cell]++;
        bytes[cell] += (double)MAX(message.bytes, 0);
    }
    json_t *json = json_pack("{si si so so}", "block", block, "side", side, "messages",
                             cells_json(messages, count), "bytes", cells_json(bytes, count));
    free(messages);
    free(bytes);
    return json;
}
