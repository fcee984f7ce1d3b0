#include "tools/hunt/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "libformat/history.h"
#include "tools/hunt/variations.h"

typedef struct {
    Schedule *schedule;
    RankSchedule *rank;
    uint64_t polls;  /* that have failed since the last choice */
    uint64_t thread; /* of the last choice */
    bool in_call;    /* more events of the last choice follow */
    bool uses_files;
} Reading;

static bool chooses(unsigned call)
{
    const char *roles = format_call_info(call)->roles;
    return strchr(roles, 'Q') && strpbrk(roles, "xX");
}

bool hunt_choice_polls(const Choice *choice)
{
    const CallInfo *info = format_call_info(choice->call);
    return strchr(info->roles, 'F') || info->shape == SHAPE_PEEK ||
           choice->call == CALL_MPI_Testsome;
}

ScheduleChoice *hunt_schedule_add_choice(RankSchedule *rank, size_t position)
{
    rank->choices =
        base_reserve(rank->choices, &rank->choice_capacity, position + 1, sizeof *rank->choices);
    if (rank->choice_count <= position)
        rank->choice_count = position + 1;
    return &rank->choices[position];
}

void hunt_schedule_add_index(RankSchedule *rank, int32_t index)
{
    rank->indices =
        base_reserve(rank->indices, &rank->index_capacity, rank->index_count + 1, sizeof index);
    rank->indices[rank->index_count++] = index;
}

static int32_t source_of(const Step *step)
{
    const Event *event = &step->event;
    if (event->kind != EVENT_POST)
        return event->peer >= 0 ? event->peer : CHOICE_NO_SOURCE;
    if (step->match.kind == MATCH_CANCELLED)
        return CHOICE_CANCELLED;
    return step->match.kind == MATCH_KNOWN ? step->match.peer : CHOICE_NO_SOURCE;
}

/* `choice` is NULL for a receive that is no choice. */
static void read_match(RankSchedule *rank, const Step *step, ScheduleChoice *choice)
{
    const Event *event = &step->event;
    if (event->kind != EVENT_POST && event->kind != EVENT_PROBE &&
        !(event->kind == EVENT_RECEIVE && event->flags & FLAG_DIRECT))
        return;
    ScheduleMatch match = {(uint32_t)step->position, SCHEDULE_NONE, source_of(step)};
    if (choice) {
        match.choice = (uint32_t)(choice - rank->choices);
        choice->event = match.event;
        choice->choice.source = match.source;
        choice->is_wildcard = event->flags & FLAG_ANY_SOURCE;
    }
    rank->matches =
        base_reserve(rank->matches, &rank->match_capacity, rank->match_count + 1, sizeof match);
    rank->matches[rank->match_count++] = match;
}

static bool is_of_choice(const Event *event)
{
    return control_plan_counts(event->call) &&
           (event->kind == EVENT_CALL || event->kind == EVENT_ERROR ||
            (event->kind >= EVENT_POST && event->kind <= EVENT_NOTHING));
}

static void begin_choice(Reading *reading, const Step *step)
{
    RankSchedule *rank = reading->rank;
    Choice choice = {.polls = reading->polls,
                     .call = step->event.call,
                     .source = CHOICE_NO_SOURCE,
                     .first = (uint32_t)rank->index_count};
    if (rank->choice_count && step->thread != reading->thread)
        reading->schedule->variations |= VARIES_THREADS;
    reading->schedule->variations |= (hunt_choice_polls(&choice) ? VARIES_POLLS : 0) |
                                     (chooses(choice.call) ? VARIES_COMPLETIONS : 0);
    *hunt_schedule_add_choice(rank, rank->choice_count) =
        (ScheduleChoice){choice, (uint32_t)step->position, false};
    reading->schedule->choice_count++;
    reading->polls = 0;
    reading->thread = step->thread;
}

static void read_step(Reading *reading, const Step *step)
{
    const Event *event = &step->event;
    RankSchedule *rank = reading->rank;
    Shape shape = format_call_info(event->call)->shape;
    if (event->kind == EVENT_POLLS || event->flags & FLAG_POLLED) {
        reading->polls += step->value;
        reading->schedule->variations |= VARIES_POLLS;
    }
    if (shape == SHAPE_PARRIVED || shape == SHAPE_WIN_TEST)
        reading->schedule->variations |= VARIES_POLLS;
    if (event->kind == EVENT_WARNING || shape == SHAPE_ATOMIC || shape == SHAPE_WIN_LOCK)
        reading->schedule->variations |= VARIES_OTHER;
    if (step->thread)
        reading->schedule->variations |= VARIES_CALLERS;
    reading->uses_files |= event->call == CALL_MPI_File_open;
    if (!is_of_choice(event)) {
        read_match(rank, step, NULL);
        return;
    }
    if (!reading->in_call)
        begin_choice(reading, step);
    ScheduleChoice *choice = &rank->choices[rank->choice_count - 1];
    read_match(rank, step, choice);
    if (chooses(event->call) && event->kind != EVENT_NOTHING && event->kind != EVENT_ERROR) {
        hunt_schedule_add_index(rank, step->index);
        choice->choice.count++;
    }
    /* Under threads, a blocking receive is logged as a posting and a completion. */
    reading->in_call =
        event->flags & FLAG_MORE ||
        (event->kind == EVENT_POST && !strchr(format_call_info(event->call)->roles, 'q'));
}

static bool read_rank(Schedule *schedule, const Record *record, int rank, int *file_users)
{
    RankFile file;
    bool read = format_record_open_rank(record, rank, &file);
    if (read) {
        Reading reading = {.schedule = schedule, .rank = &schedule->ranks[rank]};
        History history;
        format_history_open_without_ids(&history, &file);
        for (Step step; read && format_history_next(&history, &step);) {
            read_step(&reading, &step);
            read = schedule->choice_count <= SCHEDULE_MAX_CHOICES &&
                   step.position < SCHEDULE_NONE &&
                   reading.rank->match_count <= SCHEDULE_MAX_CHOICES;
        }
        read &= !history.corrupt;
        format_history_close(&history);
        schedule->variations |= hunt_variations_of_rank(&file, &reading.uses_files);
        *file_users += reading.uses_files;
    }
    format_rank_close(&file);
    return read;
}

Schedule *hunt_schedule_read(const Record *record)
{
    Schedule *schedule = hunt_plan_new(record->size);
    int file_users = 0;
    for (int rank = 0; rank < record->size; rank++) {
        if (!read_rank(schedule, record, rank, &file_users)) {
            hunt_schedule_free(schedule);
            return NULL;
        }
    }
    if (file_users > 1 && hunt_files_were_changed(record))
        schedule->variations |= VARIES_FILES;
    return schedule;
}

Schedule *hunt_schedule_share(Schedule *schedule)
{
    schedule->shares++;
    return schedule;
}

void hunt_schedule_free(Schedule *schedule)
{
    if (!schedule || schedule->shares-- > 0)
        return;
    for (int rank = 0; rank < schedule->size; rank++) {
        free(schedule->ranks[rank].choices);
        free(schedule->ranks[rank].matches);
        free(schedule->ranks[rank].indices);
    }
    free(schedule->ranks);
    free(schedule);
}

bool hunt_schedule_same_matching(const Schedule *a, const Schedule *b)
{
    if (a->size != b->size)
        return false;
    for (int rank = 0; rank < a->size; rank++) {
        const RankSchedule *one = &a->ranks[rank];
        const RankSchedule *other = &b->ranks[rank];
        if (one->match_count != other->match_count)
            return false;
        for (size_t i = 0; i < one->match_count; i++)
            if (one->matches[i].source != other->matches[i].source)
                return false;
    }
    return true;
}

static int compare_event(const void *event, const void *match)
{
    uint32_t a = *(const uint32_t *)event;
    uint32_t b = ((const ScheduleMatch *)match)->event;
    return (a > b) - (a < b);
}

uint32_t hunt_schedule_find_match(const RankSchedule *rank, uint32_t event)
{
    const ScheduleMatch *match =
        rank->match_count
            ? bsearch(&event, rank->matches, rank->match_count, sizeof *match, compare_event)
            : NULL;
    return match ? (uint32_t)(match - rank->matches) : SCHEDULE_NONE;
}

bool hunt_choice_agrees(const RankSchedule *a, const RankSchedule *b, size_t position)
{
    if (position >= a->choice_count || position >= b->choice_count)
        return false;
    const Choice *one = &a->choices[position].choice;
    const Choice *other = &b->choices[position].choice;
    return one->call == other->call && one->source == other->source && one->count == other->count &&
           (!one->count || memcmp(&a->indices[one->first], &b->indices[other->first],
                                  one->count * sizeof *a->indices) == 0);
}
