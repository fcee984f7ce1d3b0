#include "tools/util/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/hex.h"
#include "libbase/map.h"
#include "libbase/support.h"
#include "libformat/calls.h"
#include "libformat/python.h"
#include "tools/util/debuginfod.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"
#include "tools/util/unpack.h"

/* From the C++ ABI, whose header is not C. */
char *cxa_demangle(const char *name, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

typedef struct {
    size_t count;
    Place places[];
} Answer;

typedef struct Binary {
    struct Binary *next;
    char *path;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
    char build_id[sizeof((Module *)0)->build_id];
    Map answers; /* by address */
} Binary;

static Binary *binaries;
static Words names;

/* libdw's own places, and then a pack's. */
static char *debug_folders;

static void load(Binary *binary, const char *path)
{
    if (!debug_folders && tool_pack_software())
        debug_folders = base_format(":.debug:/usr/lib/debug:%s/debug", tool_pack_software());
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = tool_debuginfod_find,
                                             .section_address = dwfl_offline_section_address,
                                             .debuginfo_path = &debug_folders};
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) ||
        !(binary->session = dwfl_begin(&callbacks)))
        return;
    binary->module = dwfl_report_elf(binary->session, path, path, -1, 0, true);
    dwfl_report_end(binary->session, NULL, NULL);
    const unsigned char *bits;
    GElf_Addr address;
    int length = binary->module ? dwfl_module_build_id(binary->module, &bits, &address) : 0;
    if (length > 0)
        base_hex_write(binary->build_id, sizeof binary->build_id, bits, (size_t)length);
}

static Binary *find_binary(const char *path)
{
    for (Binary *binary = binaries; binary; binary = binary->next)
        if (strcmp(binary->path, path) == 0)
            return binary;
    Binary *binary = base_alloc(1, sizeof *binary);
    *binary = (Binary){.next = binaries, .path = base_format("%s", path)};
    char *copy = tool_pack_locate(path);
    load(binary, copy);
    free(copy);
    return binaries = binary;
}

char *tool_symbols_find_source(const char *path, const char *file)
{
    Dwfl_Module *module = find_binary(path)->module;
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; module && (unit = dwfl_module_nextcu(module, unit, &bias));) {
        Dwarf_Attribute attribute;
        const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
        char *source = folder ? base_format("%s/%s", folder, file) : NULL;
        if (source && access(source, R_OK) == 0)
            return source;
        free(source);
    }
    return NULL;
}

static bool is_rebuilt(const char *path, const char *build_id)
{
    if (format_python_function(build_id))
        return false;
    const Binary *binary = find_binary(path);
    return binary->module && *build_id &&
           strncmp(binary->build_id, build_id, (sizeof binary->build_id - 1) / 2 * 2) != 0;
}

bool tool_symbols_program_rebuilt(const Meta *meta)
{
    return is_rebuilt(format_meta_get(meta, "program", ""), format_meta_get(meta, "build_id", ""));
}

static const char *demangle(const char *name)
{
    int status;
    char *plain =
        name && strncmp(name, "_Z", 2) == 0 ? cxa_demangle(name, NULL, NULL, &status) : NULL;
    if (plain)
        tool_words_add(&names, plain);
    return plain ? plain : name;
}

/* Only a C++ linkage name says more than the plain name does. */
static const char *function_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *linked =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    const char *plain = demangle(linked);
    return plain != linked ? plain : dwarf_diename(function);
}

static Place call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (Place){0};
    return (Place){.file = dwarf_filesrc(files, file, NULL, NULL), .line = (int)line};
}

/* Clang writes no table from addresses to units, so ask each unit. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

/* GCC describes an OpenMP region inside the function that it was in, whose addresses it is not
 * among. So libdw does not find it. */
static bool find_nested(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *innermost)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        bool holds = dwarf_haspc(&child, address) > 0;
        if (holds)
            *innermost = child;
        if (find_nested(&child, address, innermost) || holds)
            return true;
    }
    return false;
}

/* Fills in places[0] and those that it was inlined into; returns the index of the last. */
static size_t read_dwarf(Dwarf_Die *unit, Dwarf_Addr address, Place *places)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    if (line && dwarf_lineno(line, &places->line) == 0)
        places->file = dwarf_linesrc(line, NULL, NULL);

    /* Under -gsplit-dwarf the unit has only the lines, and the functions are in a .dwo file. */
    uint8_t type;
    Dwarf_Die split;
    bool is_split = dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split.cu;

    /* The first lookup follows an inlined function to its definition; the second, to its caller. */
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    Dwarf_Die *root = is_split ? &split : unit;
    Dwarf_Die nested;
    int count = 0;
    if (dwarf_getscopes(root, address, &innermost) > 0 && dwarf_tag(innermost) != dwarf_tag(root))
        count = dwarf_getscopes_die(innermost, &scopes);
    else if (find_nested(root, address, &nested))
        count = dwarf_getscopes_die(&nested, &scopes);
    size_t last = 0;
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        places[last].function = function_name(&scopes[i]);
        if (places[last].function && strstr(places[last].function, "._omp_fn."))
            continue;
        if (tag == DW_TAG_subprogram || last + 1 == SYMBOLS_MAX_INLINED)
            break;
        places[last++].inlined = true;
        places[last] = call_site(unit, &scopes[i]);
    }
    free(innermost);
    free(scopes);
    return last;
}

static Answer *resolve(Dwfl_Module *module, uint64_t address)
{
    Place places[SYMBOLS_MAX_INLINED] = {0};
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_unit(module, address, &bias);
    size_t last = unit ? read_dwarf(unit, address - bias, places) : 0;
    if (!places[last].function)
        places[last].function = demangle(dwfl_module_addrname(module, address));
    Answer *answer = base_alloc(1, sizeof *answer + (last + 1) * sizeof *places);
    answer->count = last + 1;
    memcpy(answer->places, places, answer->count * sizeof *places);
    return answer;
}

/* Fills in the places of an address, innermost first, and returns how many: at least 1. */
static size_t find_places(const char *path, const char *build_id, uint64_t address,
                          Place places[SYMBOLS_MAX_INLINED])
{
    const char *function = format_python_function(build_id);
    if (function) {
        places[0] = (Place){.function = function, .file = path, .line = (int)address};
        return 1;
    }
    Binary *binary = find_binary(path);
    if (!binary->module || is_rebuilt(path, build_id)) {
        places[0] = (Place){0};
        return 1;
    }
    MapEntry *entry = base_map_put(&binary->answers, address, 0);
    if (!entry->pointer)
        entry->pointer = resolve(binary->module, address);
    const Answer *answer = entry->pointer;
    memcpy(places, answer->places, answer->count * sizeof *places);
    return answer->count;
}

static bool is_wrapper(const Place *place)
{
    return place->function && format_call_is_symbol(place->function);
}

static bool is_standard_library(const Place *place)
{
    return place->file && strstr(place->file, "/include/") && strstr(place->file, "/c++/");
}

Place tool_symbols_caller(const char *path, const char *build_id, uint64_t address)
{
    Place places[SYMBOLS_MAX_INLINED];
    size_t count = find_places(path, build_id, address, places);
    size_t chosen = 0;
    for (size_t i = 0; i + 1 < count; i++)
        chosen = is_wrapper(&places[i]) || (chosen == i && is_standard_library(&places[i]))
                     ? i + 1
                     : chosen;
    return places[chosen];
}

static char *describe(const Place *place, const char *path, uint64_t address)
{
    char *where = place->file ? base_format("%s:%d", basename(place->file), place->line)
                  : *path     ? base_format("%s+0x%" PRIx64, basename(path), address)
                              : base_format("0x%" PRIx64, address);
    if (!place->function)
        return where;
    char *text = base_format("%s (%s)", place->function, where);
    free(where);
    return text;
}

char *tool_symbols_describe(const char *path, const char *build_id, uint64_t address)
{
    Place place = tool_symbols_caller(path, build_id, address);
    return describe(&place, path, address);
}

static const Module *module_of(const Backtrace *trace, const Frame *frame)
{
    static const Module unknown;
    return frame->module < STATUS_MODULES ? &trace->modules[frame->module] : &unknown;
}

/* An abort, an uncaught exception or a bad memcpy ends inside a language's own library. */
static bool is_runtime(const Module *module)
{
    static const char *const prefixes[] = {"libc.so",   "libc-",      "libpthread", "libm.so",
                                           "libstdc++", "libc++",     "libgcc_s",   "libgfortran",
                                           "ld-linux",  "linux-vdso", "libgomp",    "libomp.",
                                           "libomp-",   "libiomp",    "libtaps"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(basename(module->path), prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !*module->path;
}

static const char *outermost_function(const Backtrace *trace, const Frame *frame)
{
    const Module *module = module_of(trace, frame);
    Place places[SYMBOLS_MAX_INLINED];
    size_t count = find_places(module->path, module->build_id, frame->address, places);
    return places[count - 1].function ? places[count - 1].function : "";
}

static bool is_preload(const Backtrace *trace, uint32_t frame)
{
    const char *name = basename(module_of(trace, &trace->frames[frame])->path);
    return strcmp(name, "librecord.so") == 0 || strcmp(name, "libreplay.so") == 0 ||
           strcmp(name, "libsolo.so") == 0;
}

/* Such as std::mutex::lock, where it is not inlined into the program. */
static bool is_in_header(const Backtrace *trace, const Frame *frame)
{
    const Module *module = module_of(trace, frame);
    Place place = tool_symbols_caller(module->path, module->build_id, frame->address);
    return is_standard_library(&place);
}

/* mpirr calls the program too, as when it starts a thread. For itself it calls only these. */
static bool serves_preload(const Module *module)
{
    const char *name = basename(module->path);
    return strstr(name, "libz.") == name || strstr(name, "libunwind") == name;
}

/* Frames inside MPI may be in any library, so the search begins above them, and above any PMPI
 * wrapper that led there. A callback of the program's that MPI called lies below them, in the
 * module of the outermost frame. */
static const Frame *own_native_frame(const Backtrace *trace)
{
    uint32_t outermost = trace->frame_count ? trace->frames[trace->frame_count - 1].module : 0;
    const Frame *found = NULL;
    bool is_above_mpi = false;
    for (uint32_t i = 0; i < trace->frame_count; i++) {
        const Frame *frame = &trace->frames[i];
        if (frame->is_ours) {
            bool stays =
                found && (found->module == outermost ||
                          (is_preload(trace, i) && !serves_preload(module_of(trace, found))));
            found = stays ? found : NULL;
            is_above_mpi = !found;
        } else if (is_runtime(module_of(trace, frame))) {
            continue;
        } else if (is_above_mpi && format_call_is_symbol(outermost_function(trace, frame))) {
            found = NULL;
        } else if (!found && !is_in_header(trace, frame)) {
            found = frame;
        }
    }
    return found;
}

/* In Python, what belongs to an installed package is passed over, and so is an extension without
 * lines. */
const Frame *tool_symbols_own_frame(const Backtrace *trace)
{
    const Frame *innermost = NULL;
    const Frame *own = own_native_frame(trace);
    for (const Frame *frame = trace->frames; frame < trace->frames + trace->frame_count; frame++) {
        const Module *module = module_of(trace, frame);
        bool is_python = format_python_function(module->build_id);
        innermost = is_python && !innermost ? frame : innermost;
        if ((is_python || frame == own) && !format_python_is_library(module->path) &&
            tool_symbols_caller(module->path, module->build_id, frame->address).file)
            return frame;
    }
    return innermost ? innermost : own;
}

/* Such as a hook between the program and libc. */
static bool is_hidden(const Backtrace *trace, uint32_t frame)
{
    return is_preload(trace, frame) &&
           !strstr(outermost_function(trace, &trace->frames[frame]), "MPI_");
}

/* Leaves out the frames that took the backtrace, all but an MPI call's own, and those that lead
 * to main. A rank that has returned from main has none left. */
static void find_shown(const Backtrace *trace, uint32_t *first, uint32_t *end)
{
    *first = 0;
    *end = trace->frame_count;
    if (*end > 0 && is_preload(trace, 0)) {
        while (*first < *end && is_preload(trace, *first))
            ++*first;
        *first -= strstr(outermost_function(trace, &trace->frames[*first - 1]), "MPI_") != NULL;
    }
    if (*end > *first && strcmp(outermost_function(trace, &trace->frames[*end - 1]), "_start") == 0)
        --*end;
    while (*end > *first && *end < trace->frame_count &&
           is_runtime(module_of(trace, &trace->frames[*end - 1])))
        --*end;
}

char *tool_symbols_place(const Backtrace *trace)
{
    const Frame *frame = tool_symbols_own_frame(trace);
    if (!frame || strcmp(outermost_function(trace, frame), "_start") == 0)
        return NULL;
    const Module *module = module_of(trace, frame);
    return tool_symbols_describe(module->path, module->build_id, frame->address);
}

static void print_frame(FILE *out, const Backtrace *trace, const Frame *frame, int *number)
{
    const Module *module = module_of(trace, frame);
    Place places[SYMBOLS_MAX_INLINED];
    size_t count = find_places(module->path, module->build_id, frame->address, places);
    for (size_t i = 0; i < count; i++) {
        char *text = describe(&places[i], module->path, frame->address);
        bool marked = i == 0 && frame == tool_symbols_own_frame(trace);
        fprintf(out, "    #%-2d %s", (*number)++, marked ? tool_style(out, STYLE_BOLD) : "");
        tool_text_print(out, text);
        fprintf(out, "%s%s\n", marked ? tool_style(out, STYLE_PLAIN) : "",
                places[i].inlined ? ", inlined" : "");
        free(text);
    }
}

void tool_symbols_print(FILE *out, const Backtrace *trace)
{
    int number = 0;
    uint32_t first;
    uint32_t end;
    find_shown(trace, &first, &end);
    for (uint32_t i = first; i < end;) {
        const Frame *frame = &trace->frames[i];
        uint32_t same = 1;
        while (i + same < end && memcmp(frame, frame + same, sizeof *frame) == 0)
            same++;
        if (!is_hidden(trace, i))
            print_frame(out, trace, frame, &number);
        if (same > 2)
            fprintf(out, "        the same frame %u more times\n", same - 1);
        i += same > 2 ? same : 1;
    }
    for (uint32_t i = 0; i < trace->module_count; i++) {
        const Module *module = &trace->modules[i];
        bool rebuilt = is_rebuilt(module->path, module->build_id);
        if (format_python_function(module->build_id) ||
            (!rebuilt && (find_binary(module->path)->module || *module->path != '/')))
            continue;
        fputs("    ", out);
        tool_text_print(out, module->path);
        fprintf(out, " %s, so its frames have no names.\n",
                rebuilt ? "has been rebuilt since" : "cannot be read");
    }
}

json_t *tool_symbols_json(const Backtrace *trace)
{
    json_t *array = json_array();
    uint32_t first;
    uint32_t end;
    find_shown(trace, &first, &end);
    for (uint32_t i = first; i < end; i++) {
        const Frame *frame = &trace->frames[i];
        const Module *module = module_of(trace, frame);
        Place places[SYMBOLS_MAX_INLINED];
        size_t count = find_places(module->path, module->build_id, frame->address, places);
        for (const Place *place = places; place < places + count && !is_hidden(trace, i); place++)
            json_array_append_new(
                array,
                json_pack("{so so so sb so so sb}", "function", tool_json_text(place->function),
                          "file", tool_json_text(place->file), "line",
                          place->file ? json_integer(place->line) : json_null(), "inlined",
                          place->inlined, "module", tool_json_text(module->path), "address",
                          json_sprintf("0x%" PRIx64, frame->address), "in_mpi",
                          frame->is_ours != 0));
    }
    return array;
}
