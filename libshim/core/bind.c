#include "libshim/core/bind.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "libshim/core/conceal.h"
#include "libshim/core/redirect.h"
#include "libshim/core/state.h"

#ifdef HAVE_MPICH
#define MPICH_BACKEND (&shim_backend_mpich)
#else
#define MPICH_BACKEND NULL
#endif
#ifdef HAVE_OPENMPI
#define OPENMPI_BACKEND (&shim_backend_openmpi)
#else
#define OPENMPI_BACKEND NULL
#endif

/* A library's name states its ABI. */
static const struct {
    const char *library, *abi;
    const Backend *backend;
} families[] = {
    {"libmpi.so.12*", "mpich", MPICH_BACKEND},
    {"libmpich.so.12*", "mpich", MPICH_BACKEND},
    {"libmpi_*.so.12*", "mpich", MPICH_BACKEND},
    {"libmpi.so.40*", "openmpi", OPENMPI_BACKEND},
};

Binding shim_binding_storage;

static Binding *const binding = &shim_binding_storage;

typedef struct {
    char **paths;
    size_t count, capacity;
} Paths;

static int add_path(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    Paths *list = context;
    list->paths = base_reserve(list->paths, &list->capacity, list->count + 1, sizeof(char *));
    list->paths[list->count++] = base_format("%s", info->dlpi_name);
    return 0;
}

/* RTLD_NEXT would miss an MPI that was loaded with RTLD_LOCAL, as Python's is. */
static const char *find_library(void)
{
    Paths list = {0};
    Dl_info found = {0};
    dl_iterate_phdr(add_path, &list);
    for (size_t i = 0; i < list.count; i++) {
        void *handle = found.dli_fname ? NULL : dlopen(list.paths[i], RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            void *function = dlsym(handle, "PMPI_Get_version");
            if (function)
                dladdr(function, &found);
            dlclose(handle);
        }
        free(list.paths[i]);
    }
    free(list.paths);
    return found.dli_fname;
}

static void choose_backend(const char *path)
{
    char *real_path = realpath(path, NULL);
    for (size_t i = 0; i < COUNT_OF(families) && !binding->abi; i++) {
        if (fnmatch(families[i].library, basename(path), 0) == 0 ||
            (real_path && fnmatch(families[i].library, basename(real_path), 0) == 0)) {
            binding->abi = families[i].abi;
            shim.backend = families[i].backend;
        }
    }
    free(real_path);
    if (!binding->abi)
        base_fatal("the program's MPI, %s, has the ABI of neither MPICH nor Open MPI 4 or 5", path);
    if (!shim.backend)
        base_fatal("this mpirr has no backend for %s; configure it with --with-%s=MPICC", path,
                   binding->abi);
}

static void resolve(unsigned id)
{
    const CallInfo *info = format_call_info(id);
    char name[64];
    snprintf(name, sizeof name, "P%s", info->name);
    void *public = dlsym(binding->library, info->name);
    void *profiled = dlsym(binding->library, name);
    binding->real[id] =
        shim_redirect_original(profiled ? name : info->name, profiled ? profiled : public);
    if (info->shape == SHAPE_LOCAL)
        return;
    void *next = dlsym(RTLD_NEXT, info->name);
    binding->tools[id] = next != public ? next : NULL;
    binding->traits[id] = format_call_traits(id);
    for (size_t i = strlen(info->roles); i > 0; i--)
        if (info->roles[i - 1] != '.')
            binding->roles[id][info->roles[i - 1] - 'A'] = (uint8_t)i;
}

static _Thread_local const Call *first_call;

static void bind_once(void)
{
    const char *path = find_library();
    if (!path)
        base_fatal("the program calls %s, but has loaded no MPI library",
                   format_call_name(first_call->id));
    choose_backend(path);
    binding->library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    for (unsigned id = 1; id < CALL_COUNT; id++)
        resolve(id);
    shim_conceal_missing();
    dlerror();
}

void shim_bind(const Call *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    first_call = call;
    pthread_once(&once, bind_once);
}

void shim_bind_wrap(CallId id, void *wrapper, void **inner)
{
    *inner = binding->real[id];
    if (*inner)
        binding->real[id] = wrapper;
}

/* The program may hold the one true copy of a library's variable. */
void *shim_bind_symbol(const char *name)
{
    void *symbol = dlsym(RTLD_DEFAULT, name);
    return symbol ? symbol : dlsym(binding->library, name);
}
