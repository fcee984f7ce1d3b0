/* What a recorded run decided, in the terms that a plan (libcontrol/plan.h) can ask for again. */
#ifndef TOOLS_HUNT_SCHEDULE_H
#define TOOLS_HUNT_SCHEDULE_H

#include "libcontrol/plan.h"
#include "libformat/record.h"
#include "tools/hunt/variations.h"

/* A run with more choices than this has no schedule, and so is left to chaos. */
enum { SCHEDULE_MAX_CHOICES = 1 << 21 };

#define SCHEDULE_NONE UINT32_MAX

typedef struct {
    Choice choice;
    uint32_t event; /* the position of its first event in the record */
    bool is_wildcard;
} ScheduleChoice;

/* A receive or a successful probe. They are in the order of posting. */
typedef struct {
    uint32_t event;
    uint32_t choice; /* SCHEDULE_NONE for a persistent receive, which cannot be forced */
    int32_t source;
} ScheduleMatch;

typedef struct {
    ScheduleChoice *choices;
    ScheduleMatch *matches;
    int32_t *indices;
    size_t choice_count, match_count, index_count;
    size_t choice_capacity, match_capacity, index_capacity;
} RankSchedule;

typedef struct {
    int size;
    RankSchedule *ranks;
    size_t choice_count;
    unsigned variations;
    unsigned shares; /* owners besides the first */
} Schedule;

/* NULL if the run is too long, or a rank cannot be read. */
Schedule *hunt_schedule_read(const Record *record);

/* Adds an owner. Each owner frees it, and NULL is harmless there. */
Schedule *hunt_schedule_share(Schedule *schedule);
void hunt_schedule_free(Schedule *schedule);

/* Choices that are skipped are zero. */
ScheduleChoice *hunt_schedule_add_choice(RankSchedule *rank, size_t position);
void hunt_schedule_add_index(RankSchedule *rank, int32_t index);

/* Whether both made the same matches. */
bool hunt_schedule_same_matching(const Schedule *a, const Schedule *b);

/* The match whose posting is this event, or SCHEDULE_NONE. */
uint32_t hunt_schedule_find_match(const RankSchedule *rank, uint32_t event);

bool hunt_choice_polls(const Choice *choice);

/* Whether two ranks' choices at one position are the same call with the same outcome. */
bool hunt_choice_agrees(const RankSchedule *a, const RankSchedule *b, size_t position);

/* A plan is a schedule without matches, whose choices have modes. */
Schedule *hunt_plan_new(int size);

/* Copies a choice of `source` to the same position, and returns the copy. Choices that are skipped
 * are free. */
Choice *hunt_plan_add(RankSchedule *plan, const RankSchedule *source, size_t position,
                      ChoiceMode mode);

/* Whether a run made every choice that the plan insists on. */
bool hunt_plan_was_followed(const Schedule *plan, const Schedule *run);

/* False, after a remark, on an error. */
bool hunt_plan_write(const Schedule *plan, double patience, const char *dir);

#endif
