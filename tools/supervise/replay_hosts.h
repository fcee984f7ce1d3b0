/* What the supervisor of a replay does about ranks on other hosts.
 *
 * Their agents keep their slots of its board up to date (tools/hosts/mirror.h), with what /proc
 * says of each. So whatever reads or writes the board need not know where a rank is.
 *
 * While any rank is at work, the job can neither have stalled nor have reached its end, so the
 * others' counters are of no interest. Agents then send only that they are busy, and any change of
 * a rank's state. The supervisor looks at all ranks when there is such news, and every few seconds.
 */
#ifndef TOOLS_SUPERVISE_REPLAY_HOSTS_H
#define TOOLS_SUPERVISE_REPLAY_HOSTS_H

#include "tools/hosts/hub.h"

typedef struct ReplayHosts ReplayHosts;

/* `board` is a whole one. Adds to the job's variables. */
ReplayHosts *tool_replay_hosts_open(Board *board, char *const *command, Words *variables);

const Hub *tool_replay_hosts_hub(const ReplayHosts *hosts);

/* The agents kill any ranks that are left. NULL is harmless. */
void tool_replay_hosts_close(ReplayHosts *hosts);

/* Exchanges changes for a moment, or while the job is only at work, or until `wake` can be read. It
 * may be -1. */
void tool_replay_hosts_wait(ReplayHosts *hosts, int wake);

/* Returns once each side has all that the other has written so far. NULL is harmless. */
void tool_replay_hosts_flush(ReplayHosts *hosts);

/* These two are for the rank of a slot that is on another host. The second starts gdbserver there,
 * and returns the path of a Unix socket that leads to it, for the caller to free; or else NULL,
 * after a remark. */
void tool_replay_hosts_signal(ReplayHosts *hosts, int slot, int number);
char *tool_replay_hosts_debug(ReplayHosts *hosts, int slot);

#endif
