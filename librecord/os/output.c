/* Logs what the rank writes, as libformat/output.h describes. */
#include "libshim/core/ending.h"
#include "libshim/output/output.h"

#include <limits.h>

#include "libshim/core/stack.h"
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

/* The rank may be exiting because malloc has failed. */
static void log_sums(void *unused)
{
    (void)unused;
    uint64_t count = 0;
    for (Output *output = NULL; (output = shim_output_next(output)); count++) {
        OutputSum sum = shim_output_sum(output);
        char entry[sizeof sum + PATH_MAX];
        size_t length = strnlen(shim_output_name(output), PATH_MAX);
        memcpy(mempcpy(entry, &sum, sizeof sum), shim_output_name(output), length);
        shim_answer_keep(format_output_key(OUTPUT_SUMS, count), entry, sizeof sum + length);
    }
    shim_answer_keep(format_output_key(OUTPUT_END, 0), &count, sizeof count);
}

void shim_side_output_finished(void)
{
    shim_stack_run(log_sums, NULL);
}

void shim_side_output_exit(int code)
{
    (void)code;
}
