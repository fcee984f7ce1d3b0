/* Which thread runs which task, and when.
 *
 * In a recording the runtime schedules tasks as ever, but each is wrapped in a *carrier*, whose
 * body takes a step before and after the program's. Those steps, and the one that makes a task, are
 * all on one object. So they have one order, which obeys every dependence, and a task's name is its
 * place among those made. A thread that has waited for tasks takes a step that follows the latest.
 *
 * A replay keeps tasks from the runtime. Wherever the runtime might have run some, the thread looks
 * at its next step, and runs the task that it names:
 *
 *     main     makes 1, makes 2, starts 2, ends 2, has waited
 *     main.1   starts 1, ends 1
 *
 * It runs it as an undeferred task, so that the runtime's own functions work inside. Dependences
 * need no code here.
 */
#ifndef LIBSHIM_OPENMP_TASKS_H
#define LIBSHIM_OPENMP_TASKS_H

#include "libshim/openmp/state.h"

/* The start of one block from malloc, which also has the task's data. */
typedef struct Task {
    void (*body)(struct Task *task);  /* runs the program's code */
    void (*carry)(struct Task *task); /* calls shim_openmp_run_task in an undeferred task */
    void *function;                   /* the program's */
    Team *team;
    TaskGroup *group;
    const void *caller;
    uint64_t number; /* 0 for one that runs at once wherever it is made, and so takes no steps */
    bool is_final;
} Task;

/* `size` is that of a struct that begins with a Task. `*data` gets `data_size` bytes after it. */
void *shim_openmp_new_task(size_t size, size_t data_size, size_t alignment, void **data);

/* Gives a task, whose first three members and `is_final` are set, to the current team. Unless that
 * is served, it calls `function` to hand the runtime a carrier. */
void shim_openmp_submit_task(Task *task, void *function, const Word *args, const void *caller);

/* The same for a task that is undeferred and has no dependences. */
void shim_openmp_include_task(Task *task);

/* A carrier's body. Frees the task. */
void shim_openmp_run_task(Task *task);

/* Notes that the current task makes a detached one. In a team that is served, this returns the
 * event that stands for it, and otherwise 0. */
Word shim_openmp_detach_task(void);

/* In a team that is served, runs the tasks that this thread ran at this point. */
void shim_openmp_run_tasks(const Team *team);

/* Calls a function that may wait for the whole team, and run tasks meanwhile. */
Word shim_openmp_barrier(const Team *team, void *function, const Word *args, const void *caller);

/* The step that ends such a wait. */
void shim_openmp_pass_barrier(const void *caller);

/* The first only notes a taskgroup that the runtime has opened. The second calls its end. */
void shim_openmp_open_group(Word reductions);
Word shim_openmp_close_group(void *function, const Word *args, const void *caller);

/* How a taskloop's iterations are shared out, as both runtimes do it. */
typedef struct {
    Word tasks, size; /* the first `larger` tasks have one iteration more */
    Word larger;
} TaskSplit;

/* `amount` is the grain size, or else the number of tasks, where 0 leaves it to the runtime. */
TaskSplit shim_openmp_split(const Team *team, Word iterations, Word amount, bool is_grain,
                            bool is_strict);

#endif
