/* Takes hold of a process's files before any of its code has run. */
#ifndef LIBSHIM_FILES_START_H
#define LIBSHIM_FILES_START_H

/* A side defines these two. The first comes before libc is patched, and sets shim_files.keeps or
 * makes a tree if none has been inherited. The second comes if that patching has left gaps. */
void shim_side_files_start(void);
void shim_side_files_unseen(void);

/* For a side that has come to keep files only after the start. */
void shim_files_start_keeping(void);

#endif
