#include "tools/supervise/output.h"

#include <stdlib.h>

#include "tools/util/text.h"

typedef struct {
    OutputExtent extent; /* the least of any rank */
    bool has_files, has_unseen, is_rebuilt;
    int differing;
    BoardOutput first; /* that differs */
} Comparison;

static Comparison sum_up(const BoardSource *source, int ranks)
{
    Comparison all = {.extent = COMPARED_ALL};
    for (int rank = 0; rank < ranks; rank++) {
        RankDetails details;
        tool_board_source_details(source, rank, &details);
        const BoardOutput *own = &details.output;
        all.extent = own->extent < all.extent ? own->extent : all.extent;
        all.has_files |= own->files > 0;
        all.has_unseen |= own->has_unseen;
        all.is_rebuilt |= own->is_rebuilt;
        if (*own->difference && all.differing++ == 0)
            all.first = *own;
    }
    return all;
}

static void print_extent(FILE *out, const Comparison *all, const OtherFiles *others, int ranks)
{
    if (all->differing || others->childs_differs)
        fputs("; the output differs", out);
    else if (others->differing && all->extent == COMPARED_ALL)
        fputs("; no difference found in what the ranks wrote", out);
    else if (all->extent == COMPARED_NOTHING)
        fputs("; output not compared", out);
    else if (all->extent == COMPARED_START)
        fputs("; same standard output as far as both got, files not compared", out);
    else
        fprintf(out, "; same standard output%s from the rank%s%s",
                all->has_files ? " and writes to files" : "", tool_plural((uint64_t)ranks),
                all->has_unseen ? " (mappings and the kernel's copies not compared)" : "");
}

static void print_others(FILE *out, const Comparison *all, const OtherFiles *others)
{
    if (others->differing)
        fprintf(out, "; %zu file%s from other processes differ%s", others->differing,
                tool_plural(others->differing), others->differing == 1 ? "s" : "");
    else if (others->same && !all->differing)
        fprintf(out, "; same %zu file%s from other processes", others->same,
                tool_plural(others->same));
    if (others->uncompared && (all->extent == COMPARED_ALL || others->same || others->differing))
        fprintf(out, "; %zu file%s from other processes not compared", others->uncompared,
                tool_plural(others->uncompared));
}

bool tool_output_explain(const BoardSource *source, int ranks, const OtherFiles *others,
                         Verdict *verdict)
{
    Comparison all = sum_up(source, ranks);
    Text text;
    FILE *out = tool_text_open(&text);
    fputs(verdict->report, out);
    if (tool_verdict_is_faithful(verdict)) {
        print_extent(out, &all, others, ranks);
        print_others(out, &all, others);
    }
    if (all.differing)
        fprintf(out, "\nmpirr: %s", all.first.difference);
    if (all.differing > 1)
        fprintf(out, "\n  The output of %d other rank%s differs too.", all.differing - 1,
                tool_plural((uint64_t)all.differing - 1));
    if (others->differing)
        fputs(others->list, out);
    free(verdict->report);
    verdict->report = tool_text_close(&text);
    verdict->output_differs = all.differing || others->childs_differs;
    verdict->other_file_differs = others->differing;
    verdict->is_rebuilt = all.is_rebuilt;
    return all.differing && !all.first.is_address && !all.is_rebuilt;
}
