#include "libformat/meta.h"

#include <inttypes.h>
#include <limits.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libformat/environment.h"

static void add_string(Meta *meta, const char *string)
{
    size_t size = strlen(string) + 1;
    meta->text = base_resize(meta->text, meta->size + size, 1);
    memcpy(meta->text + meta->size, string, size);
    meta->size += size;
}

void format_meta_add(Meta *meta, const char *key, const char *value)
{
    add_string(meta, key);
    add_string(meta, value);
}

void format_meta_add_number(Meta *meta, const char *key, long long value)
{
    char *text = base_format("%lld", value);
    format_meta_add(meta, key, text);
    free(text);
}

void format_meta_add_all(Meta *meta, const Meta *more)
{
    if (!more->size)
        return;
    meta->text = base_resize(meta->text, meta->size + more->size, 1);
    memcpy(meta->text + meta->size, more->text, more->size);
    meta->size += more->size;
}

const char *format_meta_next(const Meta *meta, const char *key, const char *previous)
{
    size_t at = previous ? (size_t)(previous - meta->text) + strlen(previous) + 1 : 0;
    while (at < meta->size) {
        const char *name = meta->text + at;
        const char *value = name + strlen(name) + 1;
        if (strcmp(name, key) == 0)
            return value;
        at = (size_t)(value - meta->text) + strlen(value) + 1;
    }
    return NULL;
}

const char *format_meta_get(const Meta *meta, const char *key, const char *fallback)
{
    const char *value = format_meta_next(meta, key, NULL);
    return value ? value : fallback;
}

long long format_meta_number(const Meta *meta, const char *key, long long fallback)
{
    const char *value = format_meta_next(meta, key, NULL);
    return value ? strtoll(value, NULL, 10) : fallback;
}

void format_meta_add_host(Meta *meta)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    format_meta_add(meta, "host", host);
    const char *job = getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID");
    if (job && step) {
        char *name = base_format("%s.%s", job, step);
        format_meta_add(meta, "slurm_step", name);
        free(name);
    }
}

void format_meta_add_identity(Meta *meta)
{
    Identity own = base_identity_own();
    char *text =
        base_format("%" PRIx64 " %" PRIx64 " %" PRIx64, own.machine, own.pid_namespace, own.start);
    format_meta_add_number(meta, "pid", own.pid);
    format_meta_add(meta, "process", text);
    free(text);
}

Identity format_meta_identity(const Meta *meta)
{
    Identity identity = {.pid = format_meta_number(meta, "pid", 0)};
    char *rest;
    identity.machine = strtoull(format_meta_get(meta, "process", ""), &rest, 16);
    identity.pid_namespace = strtoull(rest, &rest, 16);
    identity.start = strtoull(rest, NULL, 16);
    return identity;
}

static void add_absent_variables(Meta *meta)
{
    const char *list = base_variable(VARIABLE_KEEP_ENV);
    char *names = base_format("%s", list ? list : "");
    for (char *rest = names, *name; (name = strtok_r(rest, ",", &rest));)
        if (!getenv(name) && !strpbrk(name, "*?[="))
            format_meta_add(meta, "kept_env", name);
    free(names);
}

void format_meta_add_environment(Meta *meta)
{
    static const char *const wanted[] = {"MPIR_CVAR_*", "MPICH_*",       "OMPI_MCA_*", "I_MPI_*",
                                         "UCX_*",       "FI_*",          "ARMCI_*",    "ROMIO_*",
                                         "OMP_*",       "*_NUM_THREADS", NULL};
    static const char *const unwanted[] = {"*_INTERFACE_HOSTNAME",
                                           "OMPI_MCA_orte_*",
                                           "OMPI_MCA_ess*",
                                           "OMPI_MCA_pmix*",
                                           "OMPI_MCA_initial_wdir",
                                           "OMPI_MCA_shmem_RUNTIME*",
                                           "OMPI_MCA_num_procs",
                                           "OMPI_MCA_cpu_type",
                                           "OMPI_MCA_mca_base_env_list_internal",
                                           NULL};
    for (char **entry = environ; entry && *entry; entry++) {
        if (!strchr(*entry, '='))
            continue;
        char *name = base_format("%.*s", (int)strcspn(*entry, "="), *entry);
        bool is_secret = format_environment_name_is_secret(name) ||
                         format_environment_value_is_secret(*entry + strlen(name) + 1);
        if (format_environment_is_listed(VARIABLE_KEEP_ENV, name))
            format_meta_add(meta, "kept_env", *entry);
        else if (!is_secret && format_environment_is_search_path(name))
            format_meta_add(meta, "search_env", *entry);
        else if (!is_secret && base_matches_any(name, wanted) && !base_matches_any(name, unwanted))
            format_meta_add(meta, "env", *entry);
        free(name);
    }
    add_absent_variables(meta);
}

bool format_meta_append(BlockFile *file, const Meta *meta)
{
    return format_block_append(file, BLOCK_META, &(Column){.data = meta->text, .size = meta->size},
                               1);
}

bool format_meta_read(const BlockFile *file, const BlockHeader *header, Meta *meta)
{
    if (header->size > META_MAX_SIZE - meta->size)
        return format_damage_to_errno(DAMAGE_CORRUPT);
    meta->text = base_resize(meta->text, meta->size + header->size, 1);
    char *text = meta->text + meta->size;
    if (!format_block_read(file, header, text))
        return false;
    size_t strings = 0;
    for (size_t i = 0; i < header->size; i++)
        strings += text[i] == '\0';
    if (strings % 2 != 0 || (header->size > 0 && text[header->size - 1] != '\0'))
        return format_damage_to_errno(DAMAGE_CORRUPT);
    meta->size += header->size;
    return true;
}

void format_meta_read_first(const char *path, Meta *meta)
{
    BlockFile file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    BlockHeader header;
    if (file.fd >= 0 && format_block_next(&file, &header) && header.type == BLOCK_META)
        format_meta_read(&file, &header, meta);
    if (file.fd >= 0)
        close(file.fd);
}

void format_meta_free(Meta *meta)
{
    free(meta->text);
    *meta = (Meta){0};
}
