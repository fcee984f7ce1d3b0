#include "tools/util/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "libformat/jobs.h"
#include "tools/util/ranks.h"
#include "tools/util/text.h"
#include "tools/util/unpack.h"

enum { MAX_OPTIONS = 32, MAX_COMMANDS = 32, FIRST_LONG = 256, HELP_COLUMN = 24 };

static Command *commands;
static const Command *current;
static Words unpacked; /* the operands that stand for archives */

void tool_cli_register(Command *command)
{
    Command **place = &commands;
    while (*place && strcmp((*place)->name, command->name) < 0)
        place = &(*place)->next;
    command->next = *place;
    *place = command;
}

static int error_status(void)
{
    return current && current->error_status ? current->error_status : EXIT_MPIRR;
}

void tool_cli_refuse(const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    base_remark("%s\n  See 'mpirr %s%s--help'.", problem, current ? current->name : "",
                current ? " " : "");
    _exit(error_status());
}

static _Noreturn void refuse_unknown(const char *what, const char *prefix, const char *word,
                                     const char *const *choices)
{
    const char *nearest = tool_text_nearest(word, choices);
    if (nearest)
        tool_cli_refuse("unknown %s '%s%s'; did you mean '%s%s'?", what, prefix, word, prefix,
                        nearest);
    tool_cli_refuse("unknown %s '%s%s'", what, prefix, word);
}

int tool_cli_choose(const char *what, const char *word, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (strcmp(word, choices[i]) == 0)
            return i;
    refuse_unknown(what, "", word, choices);
}

static void warn_of_unknown_variables(void)
{
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        char *name = base_format("%.*s", (int)strcspn(*entry, "="), *entry);
        const char *nearest = tool_text_nearest(name, base_variable_names);
        if (nearest && strcmp(nearest, name) != 0)
            base_remark("the variable %s has no effect; did you mean %s?", name, nearest);
        free(name);
    }
}

static void print_overview(FILE *out)
{
    fputs("Usage: mpirr SUBCOMMAND [OPTIONS]\n\n"
          "Record an MPI job, and replay it with every message in the same order.\n\n"
          "  mpirr record -- mpiexec -n 4 ./app\n"
          "  mpirr replay\n\nSubcommands:\n",
          out);
    for (const Command *command = commands; command; command = command->next)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\n'mpirr SUBCOMMAND --help' lists its options; 'mpirr --version' gives the version.\n",
          out);
}

static void print_option(const Option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->argument)
        width += printf(" %s", option->argument);
    printf("%*s  %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", option->help);
}

static void print_help(const Command *command)
{
    printf("Usage: mpirr %s %s\n\n%s\nOptions:\n", command->name, command->usage,
           command->description ? command->description : "");
    for (const Option *option = command->options; option && option->name; option++)
        print_option(option);
    print_option(&(Option){"help", 'h', .help = "print this help"});
}

/* Such as "0,4-7". */
static void add_ranks(RankList *list, const char *text)
{
    for (const char *at = text;; at++) {
        char *end;
        RankRange range = {.first = strtoll(at, &end, 10)};
        bool valid = end > at && range.first >= 0;
        range.last = *end == '-' ? strtoll(at = end + 1, &end, 10) : range.first;
        if (!valid || end == at || range.last < range.first || (*end && *end != ','))
            tool_cli_refuse("--rank takes ranks such as 3 or 0,4-7, not '%s'", text);
        list->ranges = base_resize(list->ranges, list->count + 1, sizeof range);
        list->ranges[list->count++] = range;
        if (!*(at = end))
            return;
    }
}

static void set_option(const Option *option, const char *argument)
{
    char *end;
    errno = 0;
    if (option->flag) {
        *option->flag = true;
    } else if (!*argument) {
        tool_cli_refuse("--%s needs a value", option->name);
    } else if (option->text) {
        *option->text = argument;
    } else if (option->ranks) {
        add_ranks(option->ranks, argument);
    } else if (option->each) {
        option->each(argument);
    } else if (option->number) {
        *option->number = strtoll(argument, &end, 10);
        if (*end || errno || *option->number < 0)
            tool_cli_refuse("--%s takes a whole number from 0, not '%s'", option->name, argument);
    } else {
        *option->seconds = strtod(argument, &end);
        if (*end || !isfinite(*option->seconds) || *option->seconds <= 0)
            tool_cli_refuse("--%s takes a number of seconds above 0, not '%s'", option->name,
                            argument);
    }
}

/* A command's options, in the forms that getopt_long takes. */
typedef struct {
    struct option longs[MAX_OPTIONS + 2];
    const char *names[MAX_OPTIONS + 2];
    char shorts[2 * MAX_OPTIONS + 4];
    int count;
} Grammar;

static void make_grammar(const Command *command, Grammar *grammar)
{
    char *shorts = stpcpy(grammar->shorts, command->trailing == TRAILING_COMMAND ? "+:h" : "-:h");
    int count = 0;
    for (; command->options && command->options[count].name && count < MAX_OPTIONS; count++) {
        const Option *option = &command->options[count];
        grammar->names[count] = option->name;
        grammar->longs[count] =
            (struct option){option->name, !option->flag, NULL,
                            option->letter ? option->letter : FIRST_LONG + count};
        if (option->letter)
            *shorts++ = option->letter;
        if (option->letter && !option->flag)
            *shorts++ = ':';
    }
    grammar->names[count] = "help";
    grammar->longs[count] = (struct option){"help", no_argument, NULL, 'h'};
    grammar->count = count;
}

static _Noreturn void refuse_option(const Grammar *grammar, int code, char *word)
{
    if (code == ':')
        tool_cli_refuse("%s needs a value", word);
    if (strncmp(word, "--", 2) != 0)
        tool_cli_refuse("unknown option '-%c'", optopt);
    word[strcspn(word, "=")] = '\0';
    if (optopt)
        tool_cli_refuse("%s takes no value", word);
    refuse_unknown("option", "--", word + 2, grammar->names);
}

/* False if the help was asked for. */
static bool parse(const Command *command, int argc, char **argv, Arguments *arguments)
{
    Grammar grammar = {0};
    make_grammar(command, &grammar);
    for (int code; (code = getopt_long(argc, argv, grammar.shorts, grammar.longs, NULL)) != -1;) {
        if (code == 'h')
            return false;
        if (code == '?' || code == ':')
            refuse_option(&grammar, code, argv[optind - 1]);
        if (code == 1)
            arguments->operands[arguments->operand_count++] = optarg;
        for (int i = 0; i < grammar.count; i++)
            if (grammar.longs[i].val == code)
                set_option(&command->options[i], optarg);
    }
    while (command->trailing == TRAILING_NONE && optind < argc)
        arguments->operands[arguments->operand_count++] = argv[optind++];
    arguments->trailing = optind < argc ? argv + optind : NULL;

    if (arguments->operand_count > command->max_operands)
        tool_cli_refuse("unexpected argument '%s'%s", arguments->operands[command->max_operands],
                        command->trailing ? "; put -- before a command" : "");
    if (arguments->operand_count < command->min_operands ||
        (command->trailing == TRAILING_COMMAND && !arguments->trailing))
        tool_cli_refuse("too few arguments; usage: mpirr %s %s", command->name, command->usage);
    return true;
}

static const Command *find_command(const char *name)
{
    const char *names[MAX_COMMANDS + 1] = {0};
    int count = 0;
    for (const Command *command = commands; command; command = command->next) {
        if (strcmp(command->name, name) == 0)
            return command;
        if (count < MAX_COMMANDS)
            names[count++] = command->name;
    }
    if (name[0] == '-')
        refuse_unknown("option", "", name, (const char *const[]){"--help", "--version", NULL});
    refuse_unknown("subcommand", "", name, names);
}

/* The archive's name may be followed by /job-N. False after a remark. */
static bool open_if_pack(const Command *command, char **operand)
{
    const char *job = strrchr(*operand, '/');
    job = job && format_jobs_number_of(job + 1) && !tool_pack_is_named(*operand) ? job : "";
    char *path = base_format("%.*s", (int)(strlen(*operand) - strlen(job)), *operand);
    bool is_pack = tool_pack_is_named(path);
    if (is_pack && command->refuses_packs)
        tool_cli_refuse("%s is an archive, and '%s' takes a record's folder", path, command->name);
    const char *record = is_pack ? tool_pack_open(path) : NULL;
    if (record) {
        tool_words_add(&unpacked, base_format("%s%s", record, job));
        *operand = unpacked.items[unpacked.count - 1];
    }
    free(path);
    return record || !is_pack;
}

static bool open_packs(const Command *command, Arguments *arguments)
{
    for (char **operand = arguments->operands; *operand; operand++)
        if (!open_if_pack(command, operand))
            return false;
    return true;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MPIRR;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        if (argc > 2)
            print_help(find_command(argv[2]));
        else
            print_overview(stdout);
        return 0;
    }
    current = find_command(argv[1]);
    Arguments arguments = {.operands = base_alloc((size_t)argc, sizeof(char *))};
    int status = 0;
    if (parse(current, argc - 1, argv + 1, &arguments)) {
        warn_of_unknown_variables();
        status = open_packs(current, &arguments) ? current->run(&arguments) : error_status();
        tool_pack_close_all();
        tool_words_free(&unpacked);
    } else {
        print_help(current);
    }
    free((void *)arguments.operands);
    return status;
}

/* A file of the record must not take the place of a standard stream that is closed. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int tool_cli_main(int argc, char **argv)
{
    fill_standard_streams();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        base_remark("cannot write the output: %s", strerror(errno));
        return error_status();
    }
    return status;
}
