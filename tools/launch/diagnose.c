#include "tools/launch/diagnose.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/support.h"

/* As the shell would find it; NULL if it is no program. */
static char *find_program(const char *word, struct stat *about)
{
    const char *folders = getenv("PATH");
    if (!folders || strchr(word, '/'))
        folders = "";
    for (;;) {
        int length = (int)strcspn(folders, ":");
        char *path = base_format("%.*s%s%s", length, folders, length ? "/" : "", word);
        if (stat(path, about) == 0 && S_ISREG(about->st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
        if (!*folders)
            return NULL;
        folders += length + (folders[length] == ':');
    }
}

static bool lacks_loader(Elf *elf)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (gelf_getphdr(elf, (int)i, &header) && header.p_type == PT_INTERP)
            return false;
    }
    return count > 0;
}

static bool defines_mpi(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        GElf_Sym symbol;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (symbol.st_shndx != SHN_UNDEF && name && strcmp(name, "PMPI_Init") == 0)
                return true;
        }
    }
    return false;
}

static const char *find_obstacle(const char *word)
{
    struct stat about;
    char *path = find_program(word, &about);
    if (!path)
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *obstacle = NULL;
    if (elf && lacks_loader(elf))
        obstacle = "is linked statically, so nothing can be preloaded; link it dynamically";
    else if (elf && defines_mpi(elf))
        obstacle = "has MPI linked into it statically; link it to the shared MPI library";
    else if (about.st_mode & S_ISUID && about.st_uid != getuid())
        obstacle = "is set-user-ID, so the loader ignores LD_PRELOAD";
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return obstacle;
}

char *tool_diagnose_silence(char *const *command, int status)
{
    if (status == EXIT_MPIRR)
        return base_format("  The ranks refused to start; the message above says why.");
    for (char *const *word = command; *word; word++) {
        const char *obstacle = find_obstacle(*word);
        if (obstacle)
            return base_format("  %s %s.", *word, obstacle);
        if (strncmp(*word, "LD_PRELOAD", strlen("LD_PRELOAD")) == 0)
            return base_format(
                "  The command sets LD_PRELOAD itself, which loses mpirr's preload.\n"
                "  Set it in mpirr's environment instead, where it is kept.");
    }
    return base_format(
        "  The command exited with status %d%s. The usual causes:\n"
        "  - the program never called MPI_Init;\n"
        "  - a script, a container or the launcher dropped LD_PRELOAD or the MPIRR_ variables;\n"
        "  - the program, or its MPI, is linked statically;\n"
        "  - the ranks ran on hosts that do not share the record's folder.",
        status, status ? "; a message above may say why" : "");
}
