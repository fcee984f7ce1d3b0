#include "tools/reverse/points.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

#include "libbase/support.h"

enum { DEBUG_STATUS = 6, DEBUG_CONTROL = 7 };

#define DEBUG_REGISTER(number) (offsetof(struct user, u_debugreg) + (number) * sizeof(uint64_t))

typedef struct {
    uint64_t addresses[DEBUG_REGISTERS], control;
    const Point *owners[DEBUG_REGISTERS];
} Assignment;

/* A register covers 1, 2, 4 or 8 aligned bytes. */
static bool assign(const Points *points, Assignment *to)
{
    static const uint64_t length_bits[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    *to = (Assignment){0};
    int used = 0;
    for (const Point *it = points->items; it < points->items + points->count; it++) {
        uint64_t end = reverse_point_is_code(it) ? 0 : it->address + it->size;
        for (uint64_t at = it->address, size; at < end; at += size, used++) {
            if (used == DEBUG_REGISTERS)
                return false;
            for (size = 8; at % size || at + size > end;)
                size /= 2;
            uint64_t mode = (it->kind == POINT_WRITE ? 1 : 3) | length_bits[size] << 2;
            to->addresses[used] = at;
            to->owners[used] = it;
            to->control |= UINT64_C(1) << 2 * used | mode << (16 + 4 * used);
        }
    }
    return true;
}

void reverse_points_remove(Points *points, const Point *point)
{
    for (Point *it = points->items; it < points->items + points->count; it++) {
        if (it->kind != point->kind || it->address != point->address || it->size != point->size)
            continue;
        for (size_t i = 0; i < it->condition_count; i++)
            free(it->conditions[i].code);
        *it = points->items[--points->count];
        return;
    }
}

bool reverse_points_add(Points *points, const Point *point)
{
    reverse_points_remove(points, point);
    points->items =
        base_reserve(points->items, &points->capacity, points->count + 1, sizeof *point);
    points->items[points->count++] = *point;
    bool fits = assign(points, &(Assignment){0});
    if (!fits)
        reverse_points_remove(points, point);
    return fits;
}

void reverse_points_clear(Points *points)
{
    while (points->count)
        reverse_points_remove(points, points->items);
}

bool reverse_points_cover(const Points *points, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < points->count; i++)
        if (reverse_point_is_code(&points->items[i]) && points->items[i].address - address < size)
            return true;
    return false;
}

const Point *reverse_points_breakpoint(const Points *points, const Process *process)
{
    for (size_t i = 0; i < points->count; i++) {
        const Point *point = &points->items[i];
        if (!reverse_point_is_code(point) || point->address != process->registers.rip)
            continue;
        bool holds = !point->condition_count;
        for (size_t k = 0; k < point->condition_count && !holds; k++)
            holds = reverse_condition_holds(&point->conditions[k], process);
        if (holds)
            return point;
    }
    return NULL;
}

const Point *reverse_points_changed(Points *points, const Process *process)
{
    const Point *changed = NULL;
    for (size_t i = 0; i < points->count; i++) {
        Point *point = &points->items[i];
        uint8_t now[MOST_WATCHED_BYTES] = {0};
        if (reverse_point_is_code(point))
            continue;
        reverse_process_read(process, point->address, now, point->size);
        if (memcmp(now, point->value, sizeof now) != 0)
            changed = point;
        memcpy(point->value, now, sizeof now);
    }
    return changed;
}

const Point *reverse_points_accessed(const Points *points, const Process *process)
{
    Assignment assignment;
    if (!process->debug_control || !assign(points, &assignment))
        return NULL;
    for (int i = 0; i < DEBUG_REGISTERS; i++)
        if (assignment.owners[i] && assignment.owners[i]->kind == POINT_ACCESS &&
            ptrace(PTRACE_PEEKUSER, process->debug_task, DEBUG_REGISTER(DEBUG_STATUS), NULL) >> i &
                1)
            return assignment.owners[i];
    return NULL;
}

void reverse_points_set_registers(const Points *points, Process *process)
{
    Assignment wanted;
    assign(points, &wanted);
    pid_t task = reverse_process_task(process);
    if (task == process->debug_task && wanted.control == process->debug_control &&
        memcmp(wanted.addresses, process->debug_addresses, sizeof wanted.addresses) == 0)
        return;
    /* The kernel checks each address against the length that its register had last. */
    if (process->debug_control || process->thread_count > 1)
        ptrace(PTRACE_POKEUSER, task, DEBUG_REGISTER(DEBUG_CONTROL), NULL);
    for (int i = 0; i < DEBUG_REGISTERS && wanted.owners[i]; i++)
        ptrace(PTRACE_POKEUSER, task, DEBUG_REGISTER(i), wanted.addresses[i]);
    if (wanted.control &&
        ptrace(PTRACE_POKEUSER, task, DEBUG_REGISTER(DEBUG_CONTROL), wanted.control) != 0)
        base_remark("cannot set a watchpoint: %s; try 'set can-use-hw-watchpoints 0'",
                    strerror(errno));
    process->debug_task = task;
    process->debug_control = wanted.control;
    memcpy(process->debug_addresses, wanted.addresses, sizeof wanted.addresses);
}
