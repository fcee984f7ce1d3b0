/* `mpirr agent`: the supervisor's eyes and hands on another host. This is the main header of
 * tools/agent.
 *
 *        login                            node1
 *     supervisor <--- TCP (link.h) ---> agent <--- tails, or a board; /proc ---> ranks
 *
 * The job's first process on a host starts it (libcontrol/agent.h), and it learns all else from the
 * job's variables. It judges nothing. It lasts until the supervisor ends it, or is gone.
 *
 * A recording never depends on it: without an agent the ranks record all the same, and only a hang
 * goes unnoticed. A replay does, since nothing else could check its ranks, and they refuse to start
 * without one.
 */
#ifndef TOOLS_AGENT_AGENT_H
#define TOOLS_AGENT_AGENT_H

/* Reports on this host's ranks, and seals the tail of each that dies. */
void agent_serve_recording(const char *contact, const char *dir);

/* Keeps a board for this host's ranks, and mirrors their slots to the supervisor's. */
void agent_serve_replay(const char *contact);

/* See tools/launch/sweepers.h. */
void agent_sweep(const char *contact, const char *dir);

#endif
