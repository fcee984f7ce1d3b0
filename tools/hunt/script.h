/* What a recorded run decided, in the terms that a plan (libcontrol/plan.h) can ask for again. */
#ifndef TOOLS_HUNT_SCRIPT_H
#define TOOLS_HUNT_SCRIPT_H

#include "libcontrol/plan.h"
#include "libformat/record.h"

/* A run with more moves than this has no script, and so is left to chaos. */
enum { SCRIPT_MAX_MOVES = 1 << 21 };

#define SCRIPT_NONE UINT32_MAX

/* What a program can branch on besides its matches. */
enum {
    VARIES_POLLS = 1 << 0,
    VARIES_CHOICES = 1 << 1, /* the -any and -some calls */
    VARIES_CLOCKS = 1 << 2,
    VARIES_THREADS = 1 << 3, /* their moves have no fixed order, so no plan can be made */
    VARIES_OTHER = 1 << 4,   /* one-sided calls, and calls that are not reproduced */
};

typedef struct {
    Choice move;
    uint32_t event; /* the position of its first event in the record */
    bool is_wildcard;
} ScriptMove;

/* A receive or a successful probe. They are in the order of posting. */
typedef struct {
    uint32_t event;
    uint32_t move; /* SCRIPT_NONE for a persistent receive, which cannot be forced */
    int32_t source;
} ScriptMatch;

typedef struct {
    ScriptMove *moves;
    ScriptMatch *matches;
    int32_t *indices;
    size_t choice_count, match_count, index_count;
    size_t move_capacity, match_capacity, index_capacity;
} RankScript;

typedef struct {
    int size;
    RankScript *ranks;
    size_t choice_count;
    unsigned variations;
    unsigned shares; /* owners besides the first */
} Script;

/* NULL if the run is too long, or a rank cannot be read. */
Script *hunt_script_read(const Record *record);

/* Adds an owner. Each owner frees it, and NULL is harmless there. */
Script *hunt_script_share(Script *script);
void hunt_script_free(Script *script);

/* Moves that are skipped are zero. */
ScriptMove *hunt_script_add_move(RankScript *rank, size_t position);
void hunt_script_add_index(RankScript *rank, int32_t index);

/* Whether both made the same matches. */
bool hunt_script_same_matching(const Script *a, const Script *b);

/* The match whose posting is this event, or SCRIPT_NONE. */
uint32_t hunt_script_find_match(const RankScript *rank, uint32_t event);

bool hunt_move_polls(const Choice *move);

/* Whether two ranks' moves at one position are the same call with the same outcome. */
bool hunt_move_agrees(const RankScript *a, const RankScript *b, size_t position);

/* A plan is a script without matches, whose moves have modes. */
Script *hunt_plan_new(int size);

/* Copies a move of `source` to the same position, and returns the copy. Moves that are skipped are
 * free. */
Choice *hunt_plan_add(RankScript *plan, const RankScript *source, size_t position, ChoiceMode mode);

/* The plan that asks for the whole of a run again. */
Script *hunt_plan_repeat(const Script *script);

/* Whether a run made every move that the plan insists on. */
bool hunt_plan_was_followed(const Script *plan, const Script *run);

/* False, after a remark, on an error. */
bool hunt_plan_write(const Script *plan, double patience, const char *dir);

#endif
