/* Builds plans from scripts, and writes them for the ranks. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/hunt/script.h"

Script *hunt_plan_new(int size)
{
    Script *plan = base_alloc(1, sizeof *plan);
    plan->size = size;
    plan->ranks = base_alloc((size_t)size, sizeof *plan->ranks);
    return plan;
}

Choice *hunt_plan_add(RankScript *plan, const RankScript *source, size_t position, ChoiceMode mode)
{
    const Choice *original = &source->moves[position].move;
    Choice *move = &hunt_script_add_move(plan, position)->move;
    *move = *original;
    move->mode = (uint16_t)mode;
    move->first = (uint32_t)plan->index_count;
    for (uint32_t i = 0; i < original->count; i++)
        hunt_script_add_index(plan, source->indices[original->first + i]);
    return move;
}

Script *hunt_plan_repeat(const Script *script)
{
    Script *plan = hunt_plan_new(script->size);
    for (int rank = 0; rank < script->size; rank++)
        for (size_t i = 0; i < script->ranks[rank].choice_count; i++)
            hunt_plan_add(&plan->ranks[rank], &script->ranks[rank], i, CHOICE_EXACT);
    return plan;
}

bool hunt_plan_was_followed(const Script *plan, const Script *run)
{
    if (!run || run->size != plan->size)
        return false;
    for (int rank = 0; rank < plan->size; rank++) {
        const RankScript *asked = &plan->ranks[rank];
        for (size_t i = 0; i < asked->choice_count; i++) {
            const Choice *move = &asked->moves[i].move;
            bool insists = (move->mode == CHOICE_EXACT || move->mode == CHOICE_FORCED) &&
                           (move->source != CHOICE_NO_SOURCE || move->count);
            if (insists && !hunt_move_agrees(asked, &run->ranks[rank], i))
                return false;
        }
    }
    return true;
}

static bool write_rank(const RankScript *plan, double patience, const char *path)
{
    FILE *file = fopen(path, "wbxe");
    if (!file)
        return false;
    PlanHead head = {(uint64_t)(patience * 1e9), (uint32_t)plan->choice_count,
                     (uint32_t)plan->index_count};
    fwrite(&head, sizeof head, 1, file);
    for (size_t i = 0; i < plan->choice_count; i++)
        fwrite(&plan->moves[i].move, sizeof(Choice), 1, file);
    if (plan->index_count)
        fwrite(plan->indices, sizeof *plan->indices, plan->index_count, file);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

bool hunt_plan_write(const Script *plan, double patience, const char *dir)
{
    bool written = true;
    for (int rank = 0; rank < plan->size && written; rank++) {
        char *path = base_format(PLAN_FILE_FORMAT, dir, rank);
        written = write_rank(&plan->ranks[rank], patience, path);
        if (!written)
            base_remark("cannot write %s: %s", path, strerror(errno));
        free(path);
    }
    return written;
}
