/* Lets a test decide a program's races from outside MPI, so that no test depends on luck.
 *
 * STEER_TIMING, 0 or 1, says who is to win. The loser of a race waits at a gate, which is a byte in
 * a file that the ranks share, until the winner's message has been seen. A replay under the other
 * timing contradicts its gates, so there STEER_PATIENCE limits each wait to so many milliseconds.
 * Without STEER_DIR there are no gates, and say() writes to standard output.
 *
 * Nothing here reads a clock, and only the functions that start it call MPI.
 */
#ifndef TESTS_PROGRAMS_STEER_H
#define TESTS_PROGRAMS_STEER_H

#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

extern int rank, size; /* in the communicator given to steer_start */
extern int timing;

/* Call after initialising MPI. steer_init does MPI_Init too, and starts on MPI_COMM_WORLD. */
void steer_start(MPI_Comm comm);
void steer_init(void);

/* Every rank must begin the same rounds. Each has gates from 0 to GATES - 1, closed at first. */
enum { GATES = 8 };
void steer_round(void);
void gate_open(int gate);
void gate_wait(int gate);

/* If set, a rank at a gate calls this now and then. */
extern void (*gate_pastime)(void);

/* For a race in which ranks 1 and 2 send to rank 0: begins a round, and holds the loser back until
 * rank 0 opens gate 0. Rank 1 wins under timing 0. Returns the round's number. */
int steer_race(void);

/* Adds a line to STEER_DIR/said.RANK at once. A line that begins "race " promises to be different
 * under the other timing, one that begins "varies " may be, and any other is always the same. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For Fortran, which can call neither steer_start() nor say(). */
void steer_start_world(void);
void say_pair(const char *label, int first, int second);

void sleep_ms(int milliseconds);

/* Ends the rank with status 3 unless the condition holds. */
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
__attribute__((noreturn)) void unmet(const char *text, const char *file, int line);

static inline void require(int holds, const char *text, const char *file, int line)
{
    if (!holds)
        unmet(text, file, line);
}

#ifdef __cplusplus
}
#endif

#endif
