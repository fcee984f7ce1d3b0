/* Logs what the rank writes, as libformat/output.h describes. */
#include "libshim/core/ending.h"
#include "libshim/output/output.h"

#include <stdlib.h>

#include "libshim/os/answer.h"

static size_t logged;
static uint64_t pieces;

void shim_side_output_grew(void)
{
    if (!shim_answers_are_on || shim_thread.in_clock || logged == shim_output.text_size)
        return;
    shim_answer_keep(format_output_key(OUTPUT_TEXT, pieces++), shim_output.text + logged,
                     shim_output.text_size - logged);
    logged = shim_output.text_size;
}

void shim_side_output_finished(void)
{
    uint64_t count = 0;
    for (Output *output = NULL; (output = shim_output_next(output)); count++) {
        size_t length = strlen(shim_output_name(output));
        OutputSum *sum = base_alloc(1, sizeof *sum + length);
        *sum = shim_output_sum(output);
        memcpy(sum + 1, shim_output_name(output), length);
        shim_answer_keep(format_output_key(OUTPUT_SUMS, count), sum, sizeof *sum + length);
        free(sum);
    }
    shim_answer_keep(format_output_key(OUTPUT_END, 0), &count, sizeof count);
}

void shim_side_output_exit(int code)
{
    (void)code;
}
