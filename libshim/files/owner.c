#include "libshim/files/owner.h"

#include <string.h>

#include "libformat/jobs.h"
#include "libshim/files/state.h"

/* As fnmatch, which may allocate, with only stars and "#" for a digit. The name ends at a slash. */
static bool fits(const char *pattern, const char *name)
{
    const char *star = NULL;
    const char *resume = NULL;
    while (*name && *name != '/') {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*pattern == *name || (*pattern == '#' && *name >= '0' && *name <= '9')) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* Whether the path leads through a name in `folder` that fits one of the patterns. */
static bool has_name(const char *path, const char *folder, const char *const *patterns)
{
    const char *rest = folder ? base_path_below(path, folder) : NULL;
    for (; rest && *rest && *patterns; patterns++)
        if (fits(*patterns, rest + 1) && !strstr(rest, "/../"))
            return true;
    return false;
}

static bool is_below_any(const char *path, const char *const *folders)
{
    for (const char *rest; *folders; folders++)
        if ((rest = base_path_below(path, *folders)) && !strstr(rest, "/../"))
            return true;
    return false;
}

/* The record's folder may also be where the program works. An extract is a file. */
static bool is_part_of_record(const char *path, const char *dir)
{
    static const char *const names[] = {"rank-*.mpirr", "rank-*.tail*", "rank-*.end", "files",
                                        "warnings",     "job",          "live",       NULL};
    const char *rest = dir ? base_path_below(path, dir) : NULL;
    return has_name(path, dir, names) ||
           (rest && *rest && format_jobs_number_of(rest + 1) > 1 && !strstr(rest, "/../"));
}

bool shim_owner_is_mpirr(const char *text)
{
    const char *const *dirs = shim_files.record_dirs;
    return is_below_any(text, shim_files.real_paths) || is_part_of_record(text, dirs[0]) ||
           is_part_of_record(text, dirs[1]);
}

bool shim_owner_is_kernel(const char *text)
{
    static const char *const folders[] = {"/proc", "/sys", "/dev", NULL};
    return is_below_any(text, folders) && !base_path_below(text, "/dev/shm");
}

/* The launcher, which need not have the preload, shares these with the ranks. A file of MPI's that
 * is not recognised is redirected in all ranks alike, which works too. */
static bool is_mpis(const char *path)
{
    static const char *const names[] = {"ompi.*.*",
                                        "ompi.#*",
                                        "openmpi-sessions-*",
                                        "open_mpi.0*",
                                        "prte.*.*",
                                        "prterun.*.*",
                                        "pmix.*.*",
                                        "pmix_dstor_*",
                                        "pmix-gds-*",
                                        "vader_segment.*",
                                        "sm_segment.*",
                                        "osc_rdma.*",
                                        "osc_sm.*",

                                        "ucx_shm_*",
                                        "mpich_shar_tmp*",
                                        "mpich_shm_*",
                                        "mpich_vci_*",
                                        "Intel_MPI_*",
                                        "psm2_shm*",
                                        "psm3_shm*",
                                        "spmix_appdir_*",
                                        "__KMP_REGISTERED_LIB_*",
                                        NULL};
    /* Slurm keeps PMIx's files in its spool folder, which a site may put anywhere. */
    bool is_pmixs = strstr(path, "/pmix_dstor_ds") || strstr(path, "/pmix-gds-shmem");
    return is_pmixs || has_name(path, "/dev/shm", names) || has_name(path, "/tmp", names) ||
           has_name(path, shim_files.temporary_dir, names) ||
           has_name(path, "/var/spool", (const char *const[]){"slurm*", NULL});
}

bool shim_owner_is_python(const char *path)
{
    bool follows_lib = false;
    for (const char *name = path; (name = strchr(name, '/'));) {
        name++;
        if (fits("site-packages", name) ||
            (follows_lib && (fits("python#", name) || fits("python#.#", name) ||
                             fits("python#.##", name) || fits("python#.##t", name))))
            return true;
        follows_lib = fits("lib", name) || fits("lib64", name);
    }
    return false;
}

/* Sites keep users' files elsewhere under /usr, and a job may run inside one of these folders. */
static bool is_software(const char *path)
{
    static const char *const folders[] = {"/usr/lib",  "/usr/lib64", "/usr/libexec", "/usr/bin",
                                          "/usr/sbin", "/usr/share", "/usr/include", "/usr/local",
                                          "/lib",      "/lib64",     "/bin",         "/sbin",
                                          "/etc",      "/nix/store", "/gnu/store",   NULL};
    const char *start = shim_files.start_dir;
    const char *rest = base_path_below(path, start);
    return shim_owner_is_python(rest && shim_owner_is_python(start) ? rest : path) ||
           (is_below_any(path, folders) && !(rest && is_below_any(start, folders)));
}

FileOwner shim_owner_of(const char *path)
{
    if (shim_owner_is_kernel(path) || is_mpis(path))
        return OWNER_MACHINE;
    return is_software(path) ? OWNER_SOFTWARE : OWNER_USER;
}
