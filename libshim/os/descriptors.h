/* What mpirr knows of the program's descriptors. It follows them through dup and close. */
#ifndef LIBSHIM_OS_DESCRIPTORS_H
#define LIBSHIM_OS_DESCRIPTORS_H

#include "libshim/os/syscalls.h"

/* No file has it. Python's faulthandler writes there; see core/python.h. */
enum { DESCRIPTOR_OF_PYTHON = DESCRIPTOR_LIMIT - 1 };

/* Call once, before any other. */
void shim_descriptors_start(void);

/* For a descriptor that has just been opened. `key` stands for what it is open on. */
void shim_descriptor_mark(long fd, unsigned marks, uint64_t key);

static inline bool shim_descriptor_has(long fd, unsigned marks)
{
    return (unsigned long)fd < DESCRIPTOR_LIMIT && shim_descriptor_marks[fd] & marks;
}

/* Only for one that has a mark. */
uint64_t shim_descriptor_key(long fd);

/* Adds MARK_OUTPUT and `marks` to those that it has. `output` is where its writes go. */
void shim_descriptor_set_output(long fd, void *output, unsigned marks);
void *shim_descriptor_output(long fd);

/* Whether this is the child of a vfork, which has its parent's memory but descriptors of its own.
 * Marks are not changed there, and mean nothing. */
bool shim_descriptors_are_borrowed(void);

#endif
