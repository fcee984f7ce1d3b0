#include "tools/reverse/registers.h"

#include <cpuid.h>
#include <stddef.h>
#include <string.h>

#include "libbase/support.h"
#include "tools/util/text.h"

/* The parts of an XSAVE area, by their bits. */
enum { X87, SSE, AVX, MASKS = 5, ZMM_HIGH, ZMM_MORE, GENERAL = -1 };

enum { XSAVE_LEAF = 0xd, TAGS_AT = 4 };

typedef struct {
    const char *feature; /* if one begins here */
    const char *name, *type;
    int bytes, part;
    size_t offset;
    int stored;               /* how many of the bytes the kernel has, if not all */
    int first, count, stride; /* for a numbered series */
} Row;

#define WORD(it, its_type)                                                                         \
    {                                                                                              \
        NULL, #it, its_type, 8, GENERAL, offsetof(Registers, it), 0, 0, 0, 0                       \
    }
#define HALF(it, its_type)                                                                         \
    {                                                                                              \
        NULL, #it, its_type, 4, GENERAL, offsetof(Registers, it), 0, 0, 0, 0                       \
    }
#define CONTROL(it, at, size)                                                                      \
    {                                                                                              \
        NULL, #it, "int", 4, X87, at, size, 0, 0, 0                                                \
    }

/* clang-format off */
static const Row rows[] = {
    {"core", "rax", "int64", 8, GENERAL, offsetof(Registers, rax), 0, 0, 0, 0},
    WORD(rbx, "int64"), WORD(rcx, "int64"), WORD(rdx, "int64"), WORD(rsi, "int64"),
    WORD(rdi, "int64"), WORD(rbp, "data_ptr"), WORD(rsp, "data_ptr"), WORD(r8, "int64"),
    WORD(r9, "int64"), WORD(r10, "int64"), WORD(r11, "int64"), WORD(r12, "int64"),
    WORD(r13, "int64"), WORD(r14, "int64"), WORD(r15, "int64"), WORD(rip, "code_ptr"),
    HALF(eflags, "i386_eflags"), HALF(cs, "int32"), HALF(ss, "int32"), HALF(ds, "int32"),
    HALF(es, "int32"), HALF(fs, "int32"), HALF(gs, "int32"),
    {NULL, "st%d", "i387_ext", 10, X87, VECTORS_ST, 0, 0, 8, 16},
    CONTROL(fctrl, 0, 2), CONTROL(fstat, 2, 2), CONTROL(ftag, TAGS_AT, 1), CONTROL(fiseg, 12, 4),
    CONTROL(fioff, 8, 4), CONTROL(foseg, 20, 4), CONTROL(fooff, 16, 4), CONTROL(fop, 6, 2),
    {"sse", "xmm%d", "vec128", 16, SSE, VECTORS_XMM, 0, 0, 16, 16},
    {NULL, "mxcsr", "int", 4, SSE, 24, 0, 0, 0, 0},
    {"linux", "orig_rax", "int", 8, GENERAL, offsetof(Registers, orig_rax), 0, 0, 0, 0},
    {"segments", "fs_base", "int", 8, GENERAL, offsetof(Registers, fs_base), 0, 0, 0, 0},
    WORD(gs_base, "int"),
    {"avx", "ymm%dh", "uint128", 16, AVX, 0, 0, 0, 16, 16},
    {"avx512", "xmm%d", "vec128", 16, ZMM_MORE, 0, 0, 16, 16, 64},
    {NULL, "ymm%dh", "uint128", 16, ZMM_MORE, 16, 0, 16, 16, 64},
    {NULL, "k%d", "uint64", 8, MASKS, 0, 0, 0, 8, 8},
    {NULL, "zmm%dh", "v2ui128", 32, ZMM_HIGH, 0, 0, 0, 16, 32},
    {NULL, "zmm%dh", "v2ui128", 32, ZMM_MORE, 32, 0, 16, 16, 64},
};

#define FLAG(name, bit) "<field name='" #name "' start='" #bit "' end='" #bit "'/>"
#define VECTOR(name, type, count) "<vector id='" #name "' type='" #type "' count='" #count "'/>"
#define MEMBER(name, type) "<field name='" #name "' type='" #type "'/>"

/* A type is known only within its feature. */
static const char TYPES[] =
    "<flags id='i386_eflags' size='4'>" FLAG(CF, 0) FLAG(PF, 2) FLAG(AF, 4) FLAG(ZF, 6) FLAG(SF, 7)
    FLAG(TF, 8) FLAG(IF, 9) FLAG(DF, 10) FLAG(OF, 11) FLAG(RF, 16) "</flags>"
    VECTOR(v4f, ieee_single, 4) VECTOR(v2d, ieee_double, 2) VECTOR(v16i8, int8, 16)
    VECTOR(v8i16, int16, 8) VECTOR(v4i32, int32, 4) VECTOR(v2i64, int64, 2)
    VECTOR(v2ui128, uint128, 2)
    "<union id='vec128'>" MEMBER(v4_float, v4f) MEMBER(v2_double, v2d) MEMBER(v16_int8, v16i8)
    MEMBER(v8_int16, v8i16) MEMBER(v4_int32, v4i32) MEMBER(v2_int64, v2i64)
    MEMBER(uint128, uint128) "</union>";
/* clang-format on */

static bool is_present(int part)
{
    return part < AVX ||
           (part == AVX ? __builtin_cpu_supports("avx") : __builtin_cpu_supports("avx512f"));
}

/* cpuid is slow in a virtual machine. */
static size_t part_offset(int part)
{
    static unsigned offsets[ZMM_MORE + 1];
    unsigned unused[3];
    if (part < AVX)
        return 0;
    if (!offsets[part])
        __cpuid_count(XSAVE_LEAF, part, unused[0], offsets[part], unused[1], unused[2]);
    return offsets[part];
}

static int count_of(const Row *row)
{
    return !is_present(row->part) ? 0 : row->count ? row->count : 1;
}

char *reverse_registers_describe(void)
{
    Text text;
    FILE *out = tool_text_open(&text);
    fputs("<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>", out);
    for (const Row *row = rows; row < rows + COUNT_OF(rows) && count_of(row); row++) {
        if (row->feature)
            fprintf(out, "%s<feature name='org.gnu.gdb.i386.%s'>%s",
                    row == rows ? "" : "</feature>", row->feature, TYPES);
        for (int i = 0; i < count_of(row); i++) {
            fputs("<reg name='", out);
            fprintf(out, row->name, row->first + i);
            fprintf(out, "' bitsize='%d' type='%s'%s/>", 8 * row->bytes, row->type,
                    row->part == X87   ? " group='float'"
                    : row->part >= SSE ? " group='vector'"
                                       : "");
        }
    }
    fputs("</feature></target>", out);
    return tool_text_close(&text);
}

/* `offset` is within Registers or Vectors. */
static const Row *locate(uint64_t number, size_t *offset)
{
    for (const Row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (number < (uint64_t)count_of(row)) {
            *offset = part_offset(row->part) + row->offset + number * (size_t)row->stride;
            return row;
        }
        number -= (uint64_t)count_of(row);
    }
    return NULL;
}

static size_t stored_size(const Row *row)
{
    return (size_t)(row->stored ? row->stored : row->bytes);
}

/* The kernel has a bit for each x87 register in use. gdb has two, both set for an empty one. */
static bool is_tags(const Row *row)
{
    return row->part == X87 && row->offset == TAGS_AT;
}

size_t reverse_registers_get(const Thread *thread, uint64_t number, uint8_t *value)
{
    size_t offset;
    const Row *row = locate(number, &offset);
    if (!row)
        return 0;
    const uint8_t *from =
        row->part == GENERAL ? (const uint8_t *)&thread->registers : thread->vectors.bytes;
    memset(value, 0, (size_t)row->bytes);
    if (!is_tags(row))
        memcpy(value, from + offset, stored_size(row));
    for (int i = 0; i < 8 && is_tags(row); i++)
        value[i / 4] |= from[offset] >> i & 1 ? 0 : 3 << i % 4 * 2;
    return (size_t)row->bytes;
}

size_t reverse_registers_set(Thread *thread, uint64_t number, const uint8_t *value)
{
    size_t offset;
    const Row *row = locate(number, &offset);
    if (!row)
        return 0;
    uint8_t *to = row->part == GENERAL ? (uint8_t *)&thread->registers : thread->vectors.bytes;
    if (row->part != GENERAL)
        to[VECTORS_IN_USE] |= 1 << row->part;
    memcpy(to + offset, value, stored_size(row));
    for (int i = 0; i < 8 && is_tags(row); i++)
        to[offset] = (to[offset] & ~(1 << i)) | ((value[i / 4] >> i % 4 * 2 & 3) != 3) << i;
    return (size_t)row->bytes;
}

bool reverse_registers_general(const Registers *registers, uint64_t number, uint64_t *value)
{
    size_t offset;
    const Row *row = locate(number, &offset);
    if (row && row->part == GENERAL)
        memcpy(value, (const uint8_t *)registers + offset, sizeof *value);
    return row && row->part == GENERAL;
}
