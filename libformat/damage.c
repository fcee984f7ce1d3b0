#include "libformat/damage.h"

#include <errno.h>

#include "libbase/support.h"

/* Any errno that is not here means DAMAGE_UNREADABLE. */
static const struct {
    const char *name;
    int error;
} kinds[] = {
    [DAMAGE_NONE] = {"none", 0},
    [DAMAGE_MISSING] = {"missing", ENOENT},
    [DAMAGE_UNREADABLE] = {"unreadable", EIO},
    [DAMAGE_NOT_RECORD] = {"not_record", ENOEXEC},
    [DAMAGE_NEWER] = {"newer", EPROTONOSUPPORT},
    [DAMAGE_CUT] = {"cut", ENODATA},
    [DAMAGE_CORRUPT] = {"corrupt", EILSEQ},
    [DAMAGE_MIXED] = {"mixed", ENOTUNIQ},
};

const char *format_damage_name(Damage damage)
{
    return kinds[damage].name;
}

Damage format_damage_of(bool succeeded)
{
    if (succeeded)
        return DAMAGE_NONE;
    for (size_t damage = DAMAGE_MISSING; damage < COUNT_OF(kinds); damage++)
        if (kinds[damage].error == errno)
            return (Damage)damage;
    return DAMAGE_UNREADABLE;
}

bool format_damage_to_errno(Damage damage)
{
    if (damage != DAMAGE_NONE && format_damage_of(false) != damage)
        errno = kinds[damage].error;
    return damage == DAMAGE_NONE;
}
