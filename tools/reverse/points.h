/* gdb's breakpoints and watchpoints. They belong to no process, and run.c puts them into whichever
 * runs. Watchpoints use the debug registers through ptrace, which takes no privilege. */
#ifndef TOOLS_REVERSE_POINTS_H
#define TOOLS_REVERSE_POINTS_H

#include "tools/reverse/condition.h"

/* As in a Z packet. */
typedef enum { POINT_CODE, POINT_HARDWARE_CODE, POINT_WRITE, POINT_READ, POINT_ACCESS } PointKind;

enum { MOST_WATCHED_BYTES = DEBUG_REGISTERS * 8, MOST_CONDITIONS = 8 };

typedef struct {
    PointKind kind;
    uint64_t address, size;
    Condition conditions[MOST_CONDITIONS]; /* it is hit if any holds, or if it has none */
    size_t condition_count;
    uint8_t value[MOST_WATCHED_BYTES]; /* as last seen */
} Point;

typedef struct {
    Point *items;
    size_t count, capacity;
} Points;

/* Takes over its conditions, and replaces an equal one. False if there are too few registers. */
bool reverse_points_add(Points *points, const Point *point);
void reverse_points_remove(Points *points, const Point *point);
void reverse_points_clear(Points *points);

static inline bool reverse_point_is_code(const Point *point)
{
    return point->kind <= POINT_HARDWARE_CODE;
}

/* Whether there is a breakpoint in the range, whatever its condition. */
bool reverse_points_cover(const Points *points, uint64_t address, uint64_t size);

/* The breakpoint that the process has hit where it is, or NULL. */
const Point *reverse_points_breakpoint(const Points *points, const Process *process);

/* A watchpoint whose value differs from that at the last call, or NULL. The kernel's writes count
 * too, and a store of the same value does not. */
const Point *reverse_points_changed(Points *points, const Process *process);

/* After TRAP_STEP: a POINT_ACCESS whose register has fired, or NULL. */
const Point *reverse_points_accessed(const Points *points, const Process *process);

void reverse_points_set_registers(const Points *points, Process *process);

#endif
