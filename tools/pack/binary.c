#include "tools/pack/binary.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/hex.h"
#include "libbase/support.h"

static char *copy(const char *text)
{
    return text ? base_format("%s", text) : NULL;
}

static void add_search(BinaryFacts *facts, const char *list, const char *path)
{
    char *folders = copy(list);
    for (char *rest = folders, *folder; (folder = strtok_r(rest, ":", &rest));) {
        bool is_relative = *folder == '$' && strstr(folder, "ORIGIN");
        tool_words_add(&facts->search, is_relative
                                           ? base_format("%.*s%s", (int)(basename(path) - path),
                                                         path, strchrnul(folder, '/'))
                                           : copy(folder));
    }
    free(folders);
}

static void read_dynamic(BinaryFacts *facts, Elf *elf, const char *path)
{
    GElf_Shdr header;
    GElf_Dyn item;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &item); i++) {
            const char *text = elf_strptr(elf, header.sh_link, item.d_un.d_val);
            if (text && item.d_tag == DT_NEEDED)
                tool_words_add(&facts->needed, copy(text));
            else if (text && item.d_tag == DT_SONAME && !facts->soname)
                facts->soname = copy(text);
            else if (text && (item.d_tag == DT_RPATH || item.d_tag == DT_RUNPATH))
                add_search(facts, text, path);
        }
    }
}

static const char *attribute_of(Dwarf_Die *unit, unsigned name)
{
    return dwarf_formstring(dwarf_attr(unit, name, &(Dwarf_Attribute){0}));
}

static void read_dwarf(BinaryFacts *facts, Dwarf *dwarf)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        facts->has_dwarf = true;
        const char *name = attribute_of(&unit, DW_AT_dwo_name);
        name = name ? name : attribute_of(&unit, DW_AT_GNU_dwo_name);
        if (!name)
            continue;
        const char *folder = attribute_of(&unit, DW_AT_comp_dir);
        tool_words_add(&facts->split_names, copy(name));
        tool_words_add(&facts->split_paths, folder ? base_resolve(folder, name) : copy(name));
    }
    const char *shared;
    const void *id;
    if (dwelf_dwarf_gnu_debugaltlink(dwarf, &shared, &id) > 0)
        facts->altlink = copy(shared);
}

static char *read_build_id(Elf *elf)
{
    const void *bits;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bits);
    if (length <= 1)
        return NULL;
    size_t room = 2 * (size_t)length + 1;
    char *text = base_alloc(room, 1);
    base_hex_write(text, room, bits, (size_t)length);
    return text;
}

void pack_binary_read(BinaryFacts *facts, const char *path)
{
    *facts = (BinaryFacts){0};
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    facts->is_elf = elf_kind(elf) == ELF_K_ELF;
    if (facts->is_elf) {
        facts->build_id = read_build_id(elf);
        facts->debuglink = copy(dwelf_elf_gnu_debuglink(elf, &facts->debuglink_crc));
        read_dynamic(facts, elf, path);
        Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        if (dwarf)
            read_dwarf(facts, dwarf);
        dwarf_end(dwarf);
    }
    elf_end(elf);
    close(fd);
}

void pack_binary_free(BinaryFacts *facts)
{
    free(facts->build_id);
    free(facts->soname);
    free(facts->debuglink);
    free(facts->altlink);
    tool_words_free(&facts->needed);
    tool_words_free(&facts->search);
    tool_words_free(&facts->split_names);
    tool_words_free(&facts->split_paths);
}

bool pack_binary_has_build_id(const char *path, const char *build_id)
{
    BinaryFacts facts;
    pack_binary_read(&facts, path);
    bool has =
        *build_id && facts.build_id && strncmp(facts.build_id, build_id, strlen(build_id)) == 0;
    pack_binary_free(&facts);
    return has;
}
