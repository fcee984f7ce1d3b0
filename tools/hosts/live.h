/* The way from a record that is still being made to its supervisor: the file `live/contact`, which
 * has the job's variables. It exists only if the job has ranks that the command cannot see. */
#ifndef TOOLS_HOSTS_LIVE_H
#define TOOLS_HOSTS_LIVE_H

#include "libformat/record.h"

/* Keeps each NAME=VALUE, or NAME, under the key "env". False with errno set. */
bool hosts_live_publish(const char *dir, char *const *variables);

/* Leaves `contact` empty if there is no such file yet. */
void hosts_live_read(const char *dir, Meta *contact);

/* Once the supervisor is gone. Removes the copies of tails too, and the folder if nothing else is
 * in it. */
void hosts_live_withdraw(const char *dir);

/* Copies a rank's tail and thread table from `tail_dir` to `live`. Removes the copy if that is NULL
 * or has none. */
void hosts_live_copy_tail(const char *dir, const char *tail_dir, int rank);

/* Has the agents copy their ranks' tails to `live`, where this host can read them. False if no
 * supervisor answers. */
bool hosts_live_copy_tails(const char *dir);

/* The same, and makes the record read those copies. */
void hosts_live_refresh(Record *record);

#endif
