/* Builds plans from schedules, and writes them for the ranks. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/hunt/schedule.h"

Schedule *hunt_plan_new(int size)
{
    Schedule *plan = base_alloc(1, sizeof *plan);
    plan->size = size;
    plan->ranks = base_alloc((size_t)size, sizeof *plan->ranks);
    return plan;
}

Choice *hunt_plan_add(RankSchedule *plan, const RankSchedule *source, size_t position,
                      ChoiceMode mode)
{
    const Choice *original = &source->choices[position].choice;
    Choice *choice = &hunt_schedule_add_choice(plan, position)->choice;
    *choice = *original;
    choice->mode = (uint16_t)mode;
    choice->first = (uint32_t)plan->index_count;
    for (uint32_t i = 0; i < original->count; i++)
        hunt_schedule_add_index(plan, source->indices[original->first + i]);
    return choice;
}

bool hunt_plan_was_followed(const Schedule *plan, const Schedule *run)
{
    if (!run || run->size != plan->size)
        return false;
    for (int rank = 0; rank < plan->size; rank++) {
        const RankSchedule *asked = &plan->ranks[rank];
        for (size_t i = 0; i < asked->choice_count; i++) {
            const Choice *choice = &asked->choices[i].choice;
            bool insists = (choice->mode == CHOICE_EXACT || choice->mode == CHOICE_FORCED) &&
                           (choice->source != CHOICE_NO_SOURCE || choice->count);
            if (insists && !hunt_choice_agrees(asked, &run->ranks[rank], i))
                return false;
        }
    }
    return true;
}

static bool write_rank(const RankSchedule *plan, double patience, const char *path)
{
    FILE *file = mknod(path, S_IFREG | 0600, 0) == 0 ? fopen(path, "wbe") : NULL;
    if (!file)
        return false;
    PlanHead head = {(uint64_t)(patience * 1e9), (uint32_t)plan->choice_count,
                     (uint32_t)plan->index_count};
    fwrite(&head, sizeof head, 1, file);
    for (size_t i = 0; i < plan->choice_count; i++)
        fwrite(&plan->choices[i].choice, sizeof(Choice), 1, file);
    if (plan->index_count)
        fwrite(plan->indices, sizeof *plan->indices, plan->index_count, file);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

bool hunt_plan_write(const Schedule *plan, double patience, const char *dir)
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
