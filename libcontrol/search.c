#include "libcontrol/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libbase/hex.h"
#include "libbase/table.h"

Cell control_search_cell(const MemoryNames *names, const Allocation *newest, uint64_t address)
{
    if (address >= names->stack_low && address < names->stack_high)
        return (Cell){.kind = CELL_STACK, .offset = address - names->stack_start};
    if (newest)
        return (Cell){CELL_HEAP, address - newest->address, newest->name};
    return (Cell){.kind = CELL_FIXED, .offset = address};
}

/* The parts of a split share a name. */
uint64_t control_search_comm(const HistoryComm *comm)
{
    int32_t first = format_comm_member(comm, 0);
    int32_t remote = format_comm_peer(comm, 0);
    return base_key_of_text((uint64_t)(first < remote ? first : remote), comm->name);
}

#define END_TEXT(text) ((text)[sizeof(text) - 1] = '\0')

void control_search_read(const Board *board, int rank, Finding *finding)
{
    uint64_t words[BOARD_FINDING_WORDS];
    control_board_finding(board, rank, words);
    memcpy(finding, words, sizeof *finding);
    END_TEXT(finding->text);
    END_TEXT(finding->function);
    END_TEXT(finding->write.function);
    format_module_sanitize(&finding->site.module);
    format_module_sanitize(&finding->write.site.module);
}

char *control_search_encode(const void *data, size_t size)
{
    char *text = base_alloc(2 * size + 1, 1);
    base_hex_write(text, 2 * size + 1, data, size);
    return text;
}

bool control_search_decode(const char *text, void *data, size_t size)
{
    if (!text || strspn(text, "0123456789abcdef") != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)data)[i] =
            (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}
