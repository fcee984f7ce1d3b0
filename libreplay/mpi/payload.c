#include "libreplay/mpi/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "libreplay/mpi/expect.h"

enum { ITEM_TEXT_SIZE = 40, WORD_SIZE = 8 };

typedef struct {
    enum { AS_BYTES, AS_INTEGER, AS_UNSIGNED, AS_REAL } form;
    size_t size;
} ItemType;

/* Which predefined datatypes there are differs between MPIs, but their names tell. */
static ItemType item_type_of(MPI_Datatype type)
{
    size_t size = (size_t)shim_type_plain_size(type);
    char name[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    if (size == sizeof(int32_t) || size == sizeof(int64_t))
        REAL(MPI_Type_get_name)(type, name, &length);
    if (strstr(name, "COMPLEX") || strstr(name, "_2") || strstr(name, "FLOAT_INT"))
        return (ItemType){AS_BYTES, WORD_SIZE};
    if (strstr(name, "FLOAT") || strstr(name, "DOUBLE") || strstr(name, "REAL"))
        return (ItemType){AS_REAL, size};
    if (strstr(name, "UNSIGNED") || strstr(name, "UINT"))
        return (ItemType){AS_UNSIGNED, size};
    if (strstr(name, "INT") || strstr(name, "LONG"))
        return (ItemType){AS_INTEGER, size};
    return (ItemType){AS_BYTES, WORD_SIZE};
}

static char *spell_item(ItemType type, const uint8_t *bytes, char text[ITEM_TEXT_SIZE])
{
    union {
        float single;
        double real;
        int32_t narrow;
        int64_t wide;
    } item = {.wide = 0};
    memcpy(&item, bytes, type.size);
    bool is_wide = type.size == sizeof item;
    if (type.form == AS_REAL)
        snprintf(text, ITEM_TEXT_SIZE, is_wide ? "%.17g" : "%.9g",
                 is_wide ? item.real : item.single);
    else if (type.form == AS_INTEGER)
        snprintf(text, ITEM_TEXT_SIZE, "%" PRId64, is_wide ? item.wide : item.narrow);
    else if (type.form == AS_UNSIGNED)
        snprintf(text, ITEM_TEXT_SIZE, "%" PRIu64,
                 is_wide ? (uint64_t)item.wide : (uint32_t)item.narrow);
    for (size_t i = 0; type.form == AS_BYTES && i < type.size; i++)
        snprintf(text + 3 * i, 4, i + 1 < type.size ? "%02x " : "%02x", bytes[i]);
    return text;
}

static _Noreturn void show_bytes(const Event *event, const Payload *payload, ItemType type,
                                 const char *subject)
{
    const uint8_t *recorded = replayer.cursor->blob;
    size_t size = (size_t)payload->size;
    size_t first = 0;
    while (first + 1 < size && recorded[first] == payload->bytes[first])
        first++;
    size_t item = first / type.size;
    size_t at = item * type.size;
    char where[2 * ITEM_TEXT_SIZE];
    if (type.form == AS_BYTES)
        snprintf(where, sizeof where, "byte %zu of %zu; from byte %zu on", first, size, at);
    else
        snprintf(where, sizeof where, "element [%zu] of %zu", item, size / type.size);
    type.size = MIN(type.size, size - at);
    replay_diverge(event, "%s differs, first in %s:\n  recorded  %s\n  replayed  %s", subject,
                   where, spell_item(type, recorded + at, (char[ITEM_TEXT_SIZE]){0}),
                   spell_item(type, payload->bytes + at, (char[ITEM_TEXT_SIZE]){0}));
}

static void remark_on_padding(const Event *event, const char *subject)
{
    base_remark("rank %d, call %" PRIu64
                " (%s): the replay goes on past bytes that look like padding\n"
                "  %s differs, but only in what seem to be halves of addresses, as in a struct "
                "that is not zeroed.",
                replayer.file.rank, shim.status->calls, format_call_name(event->call), subject);
}

void replay_payload_check(const Event *event, const Payload *payload, MPI_Datatype type,
                          const char *subject)
{
    uint64_t recorded = replayer.cursor->value;
    if ((uint32_t)recorded == payload->sum)
        return;
    if (payload->loose_sum && payload->loose_sum == recorded >> 32) {
        if (replay_log_caveat_for_all(CAVEAT_PADDING))
            remark_on_padding(event, subject);
        return;
    }
    if (replayer.head->flags & FLAG_BLOB && replayer.head->bytes == payload->size &&
        shim_payload_is_kept(payload))
        show_bytes(event, payload, item_type_of(type), subject);
    replay_diverge(event,
                   "%s differs. The record has only its checksum; `mpirr debug --rank %d` stops "
                   "here.\n  recorded  checksum %08" PRIx32 "\n  replayed  checksum %08" PRIx32,
                   subject, replayer.file.rank, (uint32_t)recorded, payload->sum);
}
