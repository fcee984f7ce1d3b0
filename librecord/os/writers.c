#include "librecord/os/writers.h"

#include <string.h>

#include "libbase/kernel.h"
#include "librecord/os/journal.h"
#include "libshim/core/process.h"
#include "libshim/core/state.h"

static struct {
    bool is_descendant;
    long expected_pid; /* of a rank that has yet to call MPI_Init, or 0 */
} writers;

void record_writers_start(void)
{
    writers.is_descendant = shim_process_is_descendant();
    writers.expected_pid = shim_process_expected_rank() < 0 ? 0 : KERNEL(getpid, 0);
}

static void mark(FileUse use, const Place *place)
{
    if (place->owner == OWNER_USER && *place->path && !place->error &&
        !strstr(place->path, "/__pycache__/"))
        record_journal_note(&(JournalEntry){{.use = use}, .path = place->path});
}

static void mark_unless_rank(const Place *place)
{
    long rank_pid = shim.rank_pid ? shim.rank_pid : writers.expected_pid;
    if (rank_pid != KERNEL(getpid, 0))
        mark(rank_pid || writers.is_descendant ? FILE_BY_CHILD : FILE_BY_SCRIPT, place);
}

/* A file takes its marks along to a new name, whoever gives it that. */
static void pass_on(FileUse use, const FileCall *call)
{
    if (record_journal_find(use, call->place.path, &(FileState){0}, true))
        mark(use, &call->other);
}

void record_writers_note(const FileCall *call)
{
    if (call->place.layers && !S_ISREG(call->place.about.st_mode))
        return;
    if (call->has_other) {
        pass_on(FILE_BY_CHILD, call);
        pass_on(FILE_BY_SCRIPT, call);
        mark_unless_rank(&call->other);
    } else if (call->action == ACTION_OPEN || call->action == ACTION_TRUNCATE) {
        mark_unless_rank(&call->place);
    }
}
