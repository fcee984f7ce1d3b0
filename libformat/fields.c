#include "libformat/fields.h"

const char *const format_event_names[NAME_COUNT + 1] = {
    "none",     "call",    "send",      "post",         "receive", "peek",    "probe",
    "complete", "nothing", "fate",      "debt",         "drop",    "polls",   "error",
    "comm",     "members", "fold",      "check",        "thread",  "warning", "result",
    "ticket",   "clock",   "cancelled", "null_receive", "step",    NULL};
