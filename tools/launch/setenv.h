/* Variables that hold lists, such as LD_LIBRARY_PATH. */
#ifndef TOOLS_LAUNCH_SETENV_H
#define TOOLS_LAUNCH_SETENV_H

/* Puts `value` at the front of the list, in this process's environment. */
void tool_setenv_prepend(const char *name, const char *value, char separator);

#endif
