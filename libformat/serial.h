/* How a serial run (libshim/serial/baton.h) is stored: as answers (answer.h) to three questions
 * that all threads share. */
#ifndef LIBFORMAT_SERIAL_H
#define LIBFORMAT_SERIAL_H

#include <stdint.h>

/* Empty. The rank has begun to run one thread at a time. */
#define ANSWER_SERIAL "serial"

/* The Nth answer is a Turn: how the Nth turn ended, and whose the next was. */
#define ANSWER_TURN "serial turn"

/* The Nth answer is a TurnSite: the Nth instruction at which some turn has ended. */
#define ANSWER_TURN_SITE "serial site"

/* Turn.site is 0 at a call, a system call's number plus this, or a TurnSite's plus the next. */
enum { TURN_AT_SYSCALL = 1, TURN_AT_SITE = 1024 };

/* Turn.next if the recording had to let all threads run at once. */
#define TURN_OF_ALL UINT64_MAX

typedef struct {
    uint32_t number; /* from 1, and modulo 2^32 */
    uint32_t site;
    uint64_t calls;  /* how many calls that may block the turn had begun */
    uint64_t visits; /* and how often it had come to the site since the last of them */
    uint64_t next;   /* a thread's name */
} Turn;

typedef struct {
    uint64_t number; /* from 1 */
    uint64_t module; /* base_key of its build id, or of its file's name if it has none */
    uint64_t start;  /* of the instructions that a probe moves, as an address in the module */
    uint16_t site;   /* the distance from there to the instruction */
    uint16_t size;
    uint32_t is_split; /* the turn ends between the instruction's load and its store */
} TurnSite;

#endif
