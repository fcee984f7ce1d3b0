/* Records a rank that fails before MPI_Init.
 *
 * Only the launcher's variables say that it is a rank, and it may yet be a helper that a wrapper
 * runs first. So its file goes into a folder of its own, which counts only if no rank starts MPI
 * (tools/supervise/early.h).
 */
#include <stdlib.h>

#include "libbase/now.h"
#include "libformat/record.h"
#include "librecord/log.h"
#include "libshim/core/bind.h"
#include "libshim/core/process.h"
#include "libshim/os/risk.h"
#include "libshim/os/signals.h"

static const uint64_t LONGEST_WRITE_NANOSECONDS = 5000000000;

static int rank, size;

static void write_file(void)
{
    shim_thread.call = &(Call){0};
    shim_bind(&(Call){.id = CALL_MPI_Init});
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", rank);
    format_meta_add_number(&meta, "size", size);
    format_meta_add(&meta, "abi", shim_binding->abi);
    char *dir = base_format(EARLY_FOLDER_FORMAT, shim_process_record_dir());
    record_log_open_early(dir, rank, &meta);
    free(dir);
    format_meta_free(&meta);
    shim_thread.call = NULL;
}

static bool is_overdue(void)
{
    return base_now(CLOCK_REALTIME) > shim.status->ending.time + LONGEST_WRITE_NANOSECONDS;
}

static void report(void)
{
    shim_risk_run(write_file, is_overdue);
}

static __attribute__((constructor)) void watch(void)
{
    if (!base_variable(VARIABLE_SUPERVISED))
        return;
    rank = shim_process_expected_rank();
    size = shim_process_launchers_size();
    if (rank >= 0 && rank < size)
        shim_signals_watch_early(report);
}
