/* How the analyses speak: in lines that read like a compiler's diagnostics, and in JSON. The caller
 * frees what is returned as char *. */
#ifndef TOOLS_ANALYSIS_SHOW_H
#define TOOLS_ANALYSIS_SHOW_H

#include "tools/analysis/trace.h"

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

/* Prints "PLACE: SEVERITY: TEXT" as one line of standard output. */
void analysis_show(const char *place, Severity severity, const char *format, ...) PRINTF_LIKE(3);

/* How the run ended, unless it finished. */
void analysis_show_failure(const Trace *trace);

/* "MPI_Recv in exchange" */
char *analysis_show_call(const Trace *trace, unsigned call, uint32_t place);

/* "ranks 0-2", from a flag for each rank. */
char *analysis_show_ranks(int size, const bool *ranks);

/* "from rank 1 to rank 0, tag 4, 800 bytes", with the communicator unless it is the world. */
char *analysis_show_message(const Trace *trace, uint32_t message);

/* "from any source, tag 4", likewise. */
char *analysis_show_posting(const Trace *trace, uint32_t receive);

/* An object with call, place, file, line and function. */
json_t *analysis_json_call(const Trace *trace, unsigned call, uint32_t place);
json_t *analysis_json_ranks(int size, const bool *ranks);

/* The call's object, with the operation's own keys added; null for TRACE_NONE. */
json_t *analysis_json_message(const Trace *trace, uint32_t message);
json_t *analysis_json_receive(const Trace *trace, uint32_t receive);

/* An object with record, size, outcome, summary and first_failed. */
json_t *analysis_json_run(const Trace *trace);

static inline const TraceSite *analysis_message_site(const Trace *trace, uint32_t message)
{
    TraceMessage sent = analysis_message(trace, message);
    return analysis_call_site(trace, sent.sender, sent.send_call);
}

static inline const TraceSite *analysis_receive_site(const Trace *trace, uint32_t receive)
{
    return analysis_call_site(trace, analysis_receive_rank(trace, receive),
                              analysis_receive(trace, receive).post_call);
}

#endif
