/* Why a job ran without any rank reaching a preload. */
#ifndef TOOLS_LAUNCH_DIAGNOSE_H
#define TOOLS_LAUNCH_DIAGNOSE_H

/* Indented lines, without the last newline, which the caller frees. `status` is the job's. */
char *tool_diagnose_silence(char *const *command, int status);

#endif
