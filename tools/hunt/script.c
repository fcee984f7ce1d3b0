#include "tools/hunt/script.h"

#include <stdlib.h>
#include <string.h>

#include "libformat/history.h"

typedef struct {
    Script *script;
    RankScript *rank;
    uint64_t polls;  /* that have failed since the last move */
    uint64_t thread; /* of the last move */
    bool in_call;    /* more events of the last move follow */
} Reading;

static bool chooses(unsigned call)
{
    const char *roles = format_call_info(call)->roles;
    return strchr(roles, 'Q') && strpbrk(roles, "xX");
}

bool hunt_move_polls(const Choice *move)
{
    const CallInfo *info = format_call_info(move->call);
    return strchr(info->roles, 'F') || info->shape == SHAPE_PEEK || move->call == CALL_MPI_Testsome;
}

ScriptMove *hunt_script_add_move(RankScript *rank, size_t position)
{
    rank->moves =
        base_reserve(rank->moves, &rank->move_capacity, position + 1, sizeof *rank->moves);
    if (rank->choice_count <= position)
        rank->choice_count = position + 1;
    return &rank->moves[position];
}

void hunt_script_add_index(RankScript *rank, int32_t index)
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

/* `move` is NULL for a receive that is no move. */
static void read_match(RankScript *rank, const Step *step, ScriptMove *move)
{
    const Event *event = &step->event;
    if (event->kind != EVENT_POST && event->kind != EVENT_PROBE &&
        !(event->kind == EVENT_RECEIVE && event->flags & FLAG_DIRECT))
        return;
    ScriptMatch match = {(uint32_t)step->position, SCRIPT_NONE, source_of(step)};
    if (move) {
        match.move = (uint32_t)(move - rank->moves);
        move->event = match.event;
        move->move.source = match.source;
        move->is_wildcard = event->flags & FLAG_ANY_SOURCE;
    }
    rank->matches =
        base_reserve(rank->matches, &rank->match_capacity, rank->match_count + 1, sizeof match);
    rank->matches[rank->match_count++] = match;
}

static bool is_of_move(const Event *event)
{
    return control_plan_counts(event->call) &&
           (event->kind == EVENT_CALL || event->kind == EVENT_ERROR ||
            (event->kind >= EVENT_POST && event->kind <= EVENT_NOTHING));
}

static void begin_move(Reading *reading, const Step *step)
{
    RankScript *rank = reading->rank;
    Choice move = {.polls = reading->polls,
                   .call = step->event.call,
                   .source = CHOICE_NO_SOURCE,
                   .first = (uint32_t)rank->index_count};
    if (rank->choice_count && step->thread != reading->thread)
        reading->script->variations |= VARIES_THREADS;
    reading->script->variations |=
        (hunt_move_polls(&move) ? VARIES_POLLS : 0) | (chooses(move.call) ? VARIES_CHOICES : 0);
    *hunt_script_add_move(rank, rank->choice_count) =
        (ScriptMove){move, (uint32_t)step->position, false};
    reading->script->choice_count++;
    reading->polls = 0;
    reading->thread = step->thread;
}

static void read_step(Reading *reading, const Step *step)
{
    const Event *event = &step->event;
    RankScript *rank = reading->rank;
    Shape shape = format_call_info(event->call)->shape;
    if (event->kind == EVENT_POLLS || event->flags & FLAG_POLLED) {
        reading->polls += step->value;
        reading->script->variations |= VARIES_POLLS;
    }
    if (shape == SHAPE_PARRIVED || shape == SHAPE_WIN_TEST)
        reading->script->variations |= VARIES_POLLS;
    if (event->kind == EVENT_WARNING || shape == SHAPE_ATOMIC || shape == SHAPE_WIN_LOCK)
        reading->script->variations |= VARIES_OTHER;
    if (!is_of_move(event)) {
        read_match(rank, step, NULL);
        return;
    }
    if (!reading->in_call)
        begin_move(reading, step);
    ScriptMove *move = &rank->moves[rank->choice_count - 1];
    read_match(rank, step, move);
    if (chooses(event->call) && event->kind != EVENT_NOTHING && event->kind != EVENT_ERROR) {
        hunt_script_add_index(rank, step->index);
        move->move.count++;
    }
    /* Under threads, a blocking receive is logged as a posting and a completion. */
    reading->in_call =
        event->flags & FLAG_MORE ||
        (event->kind == EVENT_POST && !strchr(format_call_info(event->call)->roles, 'q'));
}

static bool read_rank(Script *script, const Record *record, int rank)
{
    RankFile file;
    bool read = format_record_open_rank(record, rank, &file);
    if (read) {
        Reading reading = {.script = script, .rank = &script->ranks[rank]};
        History history;
        format_history_open(&history, &file);
        for (Step step; read && format_history_next(&history, &step);) {
            read_step(&reading, &step);
            read = script->choice_count <= SCRIPT_MAX_MOVES && step.position < SCRIPT_NONE &&
                   reading.rank->match_count <= SCRIPT_MAX_MOVES;
        }
        read &= !history.corrupt;
        format_history_close(&history);

        Cursor *clocks = format_cursor_open(&file, STREAM_CLOCKS);
        script->variations |= format_cursor_next(clocks) ? VARIES_CLOCKS : 0;
        format_cursor_close(clocks);
        if (file.status.polls)
            script->variations |= VARIES_POLLS;
    }
    format_rank_close(&file);
    return read;
}

Script *hunt_script_read(const Record *record)
{
    Script *script = hunt_plan_new(record->size);
    for (int rank = 0; rank < record->size; rank++) {
        if (!read_rank(script, record, rank)) {
            hunt_script_free(script);
            return NULL;
        }
    }
    return script;
}

Script *hunt_script_share(Script *script)
{
    script->shares++;
    return script;
}

void hunt_script_free(Script *script)
{
    if (!script || script->shares-- > 0)
        return;
    for (int rank = 0; rank < script->size; rank++) {
        free(script->ranks[rank].moves);
        free(script->ranks[rank].matches);
        free(script->ranks[rank].indices);
    }
    free(script->ranks);
    free(script);
}

bool hunt_script_same_matching(const Script *a, const Script *b)
{
    if (a->size != b->size)
        return false;
    for (int rank = 0; rank < a->size; rank++) {
        const RankScript *one = &a->ranks[rank];
        const RankScript *other = &b->ranks[rank];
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
    uint32_t b = ((const ScriptMatch *)match)->event;
    return (a > b) - (a < b);
}

uint32_t hunt_script_find_match(const RankScript *rank, uint32_t event)
{
    const ScriptMatch *match = rank->match_count ? bsearch(&event, rank->matches, rank->match_count,
                                                           sizeof *match, compare_event)
                                                 : NULL;
    return match ? (uint32_t)(match - rank->matches) : SCRIPT_NONE;
}

bool hunt_move_agrees(const RankScript *a, const RankScript *b, size_t position)
{
    if (position >= a->choice_count || position >= b->choice_count)
        return false;
    const Choice *one = &a->moves[position].move;
    const Choice *other = &b->moves[position].move;
    return one->call == other->call && one->source == other->source && one->count == other->count &&
           (!one->count || memcmp(&a->indices[one->first], &b->indices[other->first],
                                  one->count * sizeof *a->indices) == 0);
}
