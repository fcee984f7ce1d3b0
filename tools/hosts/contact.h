/* How to reach a supervisor: the value of MPIRR_SUPERVISOR.
 *
 *     RUN,MACHINE,KEY,PORT,HOST,HOST...
 *
 * The hosts are the supervisor's name and its addresses, to be tried in turn. The key tells the
 * right one from whatever else may answer.
 */
#ifndef TOOLS_HOSTS_CONTACT_H
#define TOOLS_HOSTS_CONTACT_H

#include "tools/hosts/link.h"

/* Makes up a key, listens on a free port, and returns the value, which the caller frees. With an
 * `interface` that this host has, it listens on that one alone. `listener` is -1 if it cannot
 * listen; the value then still tells a rank whether it is on another host. */
char *hosts_contact_listen(const char *interface, int *listener, Secret *key);

/* Calls the supervisor, and waits for its welcome. False, with `link` closed, if no host answers.
 */
bool hosts_contact_call(const char *contact, Role role, Link *link, Welcome *welcome);

/* Its port and hosts, for a message. The caller frees it. */
char *hosts_contact_describe(const char *contact);

/* What this process's variables say of its Slurm job. */
Hello hosts_contact_hello(Role role);

#endif
