/* The files in a hunt's working folders. Failing to create or write one ends the process. */
#ifndef TOOLS_HUNT_FOLDER_H
#define TOOLS_HUNT_FOLDER_H

#include <stdbool.h>

/* A descriptor; or -1 for a missing file, if `flags` does not create it. */
int hunt_folder_open(const char *dir, const char *name, int flags);

/* A descriptor to append to. */
int hunt_folder_create(const char *dir, const char *name);

/* Whether the file exists. Frees `path`. */
bool hunt_folder_has(char *path);

/* Copies a file, if there is one. */
void hunt_folder_copy(const char *from, const char *to, const char *name);

/* Shows a file's last lines in a remark that calls it `what`, unless it has none. */
void hunt_folder_print_end(const char *dir, const char *name, const char *what);

/* Moves all that is in one folder into another. False, after a remark, on an error. */
bool hunt_folder_move(const char *from, const char *to);

#endif
