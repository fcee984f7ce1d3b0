/* What the server and gdb have agreed on. Each function answers some packets, and returns false
 * for any other. */
#ifndef TOOLS_REVERSE_SESSION_H
#define TOOLS_REVERSE_SESSION_H

#include "tools/reverse/start.h"
#include "tools/reverse/travel.h"

typedef struct {
    Timeline timeline;
    Launch launch;
    Points points;
    Arrival arrival; /* the last one */
    pid_t pid;       /* of the live process, which is also how gdb knows any copy */
    pid_t examined;  /* the thread whose registers gdb means, or 0 for the running one */
    pid_t resumed;   /* the thread that alone is to go backward, or 0 */
    pid_t selected;  /* the user's, which gdb does not name when it steps backward */

    /* The next `continue` goes to this place (reverse_go_back_to), if `pc` is not 0. */
    struct {
        uint64_t pc, counter, value;
    } shortcut;
} RemoteSession;

/* control.c: starting, moving, stopping, and points. */
bool reverse_answer_control(RemoteSession *session, char *packet);

/* inspect.c: threads, registers, memory and files. */
bool reverse_answer_inspection(RemoteSession *session, char *packet);

/* Takes a thread's id from the front of a packet. It is 0 for any or all. */
pid_t reverse_session_take_thread(char **packet);

/* Ends the rank, and what it has started. */
void reverse_session_kill(RemoteSession *session);

#endif
