#include "libreplay/os/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libbase/map.h"
#include "libbase/process.h"
#include "libbase/variables.h"
#include "libreplay/os/status.h"
#include "libshim/core/ending.h"
#include "libshim/files/state.h"
#include "libshim/os/answer.h"
#include "libshim/output/output.h"

/* Bytes of a line that are shown, and how many of them may come before the difference. */
enum { SHOWN = 160, SHOWN_BEFORE = 100 };

static const char ADVICE[] = "Look for uninitialised bytes, addresses, data races, and "
                             "input that is not recorded.";
static const char ADDRESS_ADVICE[] =
    "That looks like an address, and addresses change from run to run.";

static struct {
    BoardOutput *_Atomic result;
    int rank;
    bool is_supervised;
    char *text; /* as recorded */
    size_t size;
    size_t same;   /* bytes that are known to be */
    bool is_whole; /* the message has all that it can show of the replayed line */
} check;

typedef struct {
    OutputSum sum;
    const char *name;
    bool is_matched;
} Entry;

static void show_line(char *out, const char *text, size_t size, size_t from)
{
    size_t length = 0;
    for (; from + length < size && length < SHOWN && text[from + length] != '\n'; length++)
        out[length] = iscntrl((unsigned char)text[from + length]) ? '?' : text[from + length];
    out[length] = '\0';
    if (from == size)
        memcpy(out, "(nothing more)", sizeof "(nothing more)");
}

static bool is_in_address(size_t at)
{
    while (at > 0 && isxdigit((unsigned char)check.text[at - 1]))
        at--;
    return at >= 2 && memcmp(check.text + at - 2, "0x", 2) == 0;
}

static void describe_line(void)
{
    size_t line = 1;
    size_t start = 0;
    for (size_t at = 0; at < check.same; at++) {
        if (check.text[at] == '\n') {
            line++;
            start = at + 1;
        }
    }
    size_t from = check.same - MIN(check.same - start, SHOWN_BEFORE);
    const char *cut = from > start ? "..." : "";
    char recorded[SHOWN + 1];
    char replayed[SHOWN + 1];
    show_line(recorded, check.text, check.size, from);
    show_line(replayed, shim_output.text, shim_output.text_size, from);
    check.is_whole = from + strlen(replayed) < shim_output.text_size;
    check.result->is_address = is_in_address(check.same);
    snprintf(check.result->difference, sizeof check.result->difference,
             "rank %d's standard output differs at line %zu\n  recorded  %s%s\n  replayed  %s%s\n"
             "  %s",
             check.rank, line, cut, recorded, cut, replayed,
             check.result->is_address ? ADDRESS_ADVICE : ADVICE);
}

void shim_side_output_grew(void)
{
    if (!check.result || check.is_whole)
        return;
    size_t common = MIN(check.size, shim_output.text_size);
    while (check.same < common && check.text[check.same] == shim_output.text[check.same])
        check.same++;
    if (check.same < common)
        describe_line();
}

void replay_output_open(const RankFile *file, BoardOutput *result, bool is_supervised)
{
    if (!shim_output.is_on || !format_meta_number(&file->meta, "output", 0))
        return;
    Answer piece;
    size_t capacity = 0;
    for (uint64_t i = 0; shim_answer_recall(format_output_key(OUTPUT_TEXT, i), &piece); i++) {
        check.text = base_reserve(check.text, &capacity, check.size + piece.size + 1, 1);
        memcpy(check.text + check.size, piece.data, piece.size);
        check.size += piece.size;
    }
    check.rank = file->rank;
    check.is_supervised = is_supervised;
    result->extent = COMPARED_START;
    result->is_rebuilt = shim_files.is_rebuilt;
    check.result = result;
    shim_side_output_grew();
}

/* NULL if the recorded rank did not get to log them all. */
static Entry *load_entries(size_t *count)
{
    Answer answer;
    if (!shim_answer_recall(format_output_key(OUTPUT_END, 0), &answer) ||
        answer.size != sizeof(uint64_t))
        return NULL;
    uint64_t expected = *(const uint64_t *)answer.data;
    Entry *entries = NULL;
    size_t capacity = 0;
    for (*count = 0; *count < expected; ++*count) {
        if (!shim_answer_recall(format_output_key(OUTPUT_SUMS, *count), &answer) ||
            answer.size < sizeof(OutputSum)) {
            free(entries);
            return NULL;
        }
        const OutputSum *sum = answer.data;
        entries = base_reserve(entries, &capacity, *count + 1, sizeof *entries);
        entries[*count] = (Entry){*sum, (const char *)(sum + 1), false};
    }
    return entries;
}

static bool is_same(const OutputSum *one, const OutputSum *other)
{
    return one->size == other->size && one->digest == other->digest;
}

static void compare(const char *name, const OutputSum *recorded, const OutputSum *replayed)
{
    BoardOutput *result = check.result;
    uint64_t flags = recorded->flags | replayed->flags;
    /* A rank alone does no MPI-IO; what it passes to those calls is checked as data sent. */
    if (flags & OUTPUT_IS_MPI_IO && shim_files.is_alone)
        return;
    result->has_unseen |= (flags & (OUTPUT_HAS_UNSEEN | OUTPUT_IS_SPOILT)) != 0;
    result->files += *name && (recorded->size || replayed->size);
    if (flags & OUTPUT_IS_SPOILT || is_same(recorded, replayed) || *result->difference)
        return;
    snprintf(result->difference, sizeof result->difference,
             "rank %d wrote something else to %.512s\n  recorded  %" PRIu64 " bytes\n"
             "  replayed  %" PRIu64 " %sbytes\n  %s",
             check.rank, *name ? name : "its standard output, after the part that is kept",
             recorded->size, replayed->size, recorded->size == replayed->size ? "other " : "",
             ADVICE);
}

/* A file from mkstemp has another name in each run, and one in a folder from mkdtemp another path.
 */
static Entry *find_renamed(Entry *entries, size_t count, const char *name, const OutputSum *sum)
{
    for (Entry *entry = entries; entry < entries + count; entry++)
        if (!entry->is_matched && is_same(&entry->sum, sum) &&
            (entry->sum.flags & sum->flags & OUTPUT_IS_TEMPORARY ||
             strcmp(basename(entry->name), basename(name)) == 0))
            return entry;
    return NULL;
}

static uint64_t key_of(const char *name, const OutputSum *sum)
{
    return base_key_of_text(sum->flags & OUTPUT_IS_MPI_IO, name);
}

static void compare_all(Entry *entries, size_t count)
{
    static const OutputSum nothing;
    Map by_name = {0};
    for (Entry *entry = entries; entry < entries + count; entry++)
        base_map_put(&by_name, key_of(entry->name, &entry->sum), 0)->pointer = entry;
    for (Output *output = NULL; (output = shim_output_next(output));) {
        const char *name = shim_output_name(output);
        OutputSum sum = shim_output_sum(output);
        Entry *entry = base_map_get(&by_name, key_of(name, &sum), 0);
        entry = entry ? entry : find_renamed(entries, count, name, &sum);
        compare(name, entry ? &entry->sum : &nothing, &sum);
        if (entry)
            entry->is_matched = true;
    }
    for (Entry *entry = entries; entry < entries + count; entry++)
        if (!entry->is_matched)
            compare(entry->name, &entry->sum, &nothing);
    base_map_clear(&by_name);
}

void shim_side_output_finished(void)
{
    if (!check.result)
        return;
    size_t count;
    Entry *entries = load_entries(&count);
    if (check.same < check.size ||
        (entries && check.same == entries[0].sum.size && check.same < shim_output.text_size))
        describe_line();
    if (entries) {
        compare_all(entries, count);
        check.result->extent = COMPARED_ALL;
    }
    free(entries);
}

void shim_side_output_exit(int code)
{
    if (!check.result || check.is_supervised || !*check.result->difference)
        return;
    base_remark("%s", check.result->difference);
    if (code == 0 && !check.result->is_rebuilt)
        replay_status_reject_result();
}
