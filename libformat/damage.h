/* What can be wrong with a file.
 *
 * A function that reads one returns false and sets errno, like any other. Each kind of damage has
 * an errno of its own, so a caller who cares which it was writes:
 *
 *     Damage damage = format_damage_of(format_block_next(&file, &header));
 */
#ifndef LIBFORMAT_DAMAGE_H
#define LIBFORMAT_DAMAGE_H

#include <stdbool.h>

/* These numbers are in the reader API. */
typedef enum {
    DAMAGE_NONE,
    DAMAGE_MISSING,    /* there is no such file */
    DAMAGE_UNREADABLE, /* the system refused to read it */
    DAMAGE_NOT_RECORD, /* it is some other kind of file */
    DAMAGE_NEWER,      /* it has a later format version */
    DAMAGE_CUT,        /* it ends early */
    DAMAGE_CORRUPT,    /* a checksum or the contents are wrong */
    DAMAGE_MIXED,      /* part of it belongs to another rank or run */
} Damage;

/* "none", "missing", "not_record" and so on. */
const char *format_damage_name(Damage result);

/* DAMAGE_NONE if the read succeeded, and otherwise what errno stands for. */
Damage format_damage_of(bool succeeded);

/* The reverse: true for DAMAGE_NONE, and otherwise false with errno set. DAMAGE_UNREADABLE keeps
 * the system's own reason if errno has one. */
bool format_damage_to_errno(Damage damage);

#endif
