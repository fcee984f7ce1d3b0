/* Subcommands and their options; the way into tools/util, which has what any subcommand may need
 * and knows of none of them.
 *
 * Each file in tools/commands defines one subcommand with TOOL_COMMAND, and no central list names
 * them. One table gives each option's name, value and help, so that parsing, --help and suggestions
 * cannot disagree. A usage error ends the process.
 */
#ifndef TOOLS_UTIL_CLI_H
#define TOOLS_UTIL_CLI_H

#include <stdbool.h>

#include "libbase/support.h"

/* Exactly one of the pointers is set. What it points to keeps its value if the option is absent. */
typedef struct {
    const char *name;
    char letter;          /* the short form, or 0 */
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    long long *number;      /* a whole number from 0 */
    double *seconds;        /* above 0 */
    struct RankList *ranks; /* see ranks.h; the option may repeat */
    /* For an option that may repeat: called with each argument. */
    void (*each)(const char *argument);
} Option;

typedef enum {
    TRAILING_NONE,
    TRAILING_OPTIONAL, /* words may follow "--" */
    TRAILING_COMMAND,  /* a command must follow the options, with or without "--" */
} Trailing;

typedef struct {
    char **operands; /* ends with NULL, so operands[0] is NULL if there are none */
    int operand_count;
    char **trailing; /* ends with NULL; NULL itself if there are no such words */
} Arguments;

typedef struct Command {
    const char *name;
    const char *summary;     /* one line, for mpirr --help */
    const char *usage;       /* what follows "mpirr NAME" */
    const char *description; /* lines of at most 80 columns, each ending in a newline */
    const Option *options;   /* ends with a row of zeros; may be NULL */
    int min_operands, max_operands;
    Trailing trailing;
    bool refuses_packs; /* otherwise an operand that is a pack stands for the record in it */
    int error_status;   /* for a usage error or lost output, if not EXIT_MPIRR */
    int (*run)(const Arguments *arguments); /* returns the exit status */
    struct Command *next;
} Command;

void tool_cli_register(Command *command);

/* Defines the file's subcommand from initialisers of a Command. */
#define TOOL_COMMAND(...)                                                                          \
    __attribute__((constructor)) static void register_command(void)                                \
    {                                                                                              \
        static Command command = {__VA_ARGS__};                                                    \
        tool_cli_register(&command);                                                               \
    }

int tool_cli_main(int argc, char **argv);

/* Says what is wrong and where the help is. */
_Noreturn void tool_cli_refuse(const char *format, ...) PRINTF_LIKE(1);

/* The index of `word` in `choices`, which ends with NULL. Refuses any other word, calling it
 * `what`, and suggests the nearest. */
int tool_cli_choose(const char *what, const char *word, const char *const *choices);

#endif
