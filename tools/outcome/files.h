/* What a recorded job did with files, in words and as JSON. */
#ifndef TOOLS_OUTCOME_FILES_H
#define TOOLS_OUTCOME_FILES_H

#include <stdio.h>

#include "libformat/inventory.h"
#include "libformat/record.h"
#include "tools/util/json.h"

/* The inventory's `problem` also tells of a journal that is lost. */
void tool_files_read(Inventory *inventory, const Record *record);

/* The bytes that the copies take. */
uint64_t tool_files_kept_bytes(const Inventory *inventory);

/* A remark about inputs that have no copy, if there are any. */
void tool_files_remark_on_unkept(const Inventory *inventory);

/* Rows of `mpirr info`. Paths under `home` are given from there. */
void tool_files_print(const Inventory *inventory, const char *home, bool lists_all);

json_t *tool_files_json(const Inventory *inventory);

#endif
