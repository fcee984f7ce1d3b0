#include "libshim/core/bind.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "libshim/core/conceal.h"
#include "libshim/core/modules.h"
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
#ifdef HAVE_ABI
#define ABI_BACKEND (&shim_backend_abi)
#else
#define ABI_BACKEND NULL
#endif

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

/* RTLD_NEXT would miss a library that was loaded with RTLD_LOCAL, as Python's MPI is. */
void *shim_bind_find(const char *name)
{
    Paths list = {0};
    void *found = NULL;
    dl_iterate_phdr(add_path, &list);
    for (size_t i = 0; i < list.count; i++) {
        void *handle = found ? NULL : dlopen(list.paths[i], RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            found = dlsym(handle, name);
            found = found && shim_module_kind(found) != MODULE_MPIRR ? found : NULL;
            dlclose(handle);
        }
        free(list.paths[i]);
    }
    free(list.paths);
    return found;
}

/* A library that has this function and another ABI gives -1. */
static bool has_standard_abi(void)
{
    int (*get_version)(int *, int *) = dlsym(binding->library, "PMPI_Abi_get_version");
    int major = 0;
    return get_version && get_version(&major, &(int){0}) == 0 && major == 1;
}

static void choose(const char *path, const char *abi, const Backend *backend, const char *option)
{
    if (!backend)
        base_fatal("this mpirr has no backend for %s; configure it with --with-%s=MPICC", path,
                   option);
    binding->abi = abi;
    shim.backend = backend;
}

/* Vendors name their libraries as they please. But each family's mpi.h makes programs refer to
 * symbols that only that family has: they are what MPI_COMM_WORLD and MPI_DUP_FN stand for. */
static void choose_backend(const char *path)
{
    bool is_standard = has_standard_abi();
    if (is_standard && !dlsym(binding->library, "MPIR_Err_create_code"))
        base_fatal("the program's MPI, %s, has the standard ABI, but is not derived from MPICH; "
                   "build the program for that MPI's own ABI",
                   path);
    if (is_standard)
        choose(path, "standard", ABI_BACKEND, "abi");
    else if (dlsym(binding->library, "ompi_mpi_comm_world"))
        choose(path, "openmpi", OPENMPI_BACKEND, "openmpi");
    else if (dlsym(binding->library, "MPIR_Dup_fn"))
        choose(path, "mpich", MPICH_BACKEND, "mpich");
    else
        base_fatal("the program's MPI, %s, has the ABI of neither MPICH nor Open MPI, nor the "
                   "standard one",
                   path);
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
    if (!format_call_is_interposed(id))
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
    void *function = shim_bind_find("PMPI_Get_version");
    Dl_info found;
    if (!function || !dladdr(function, &found))
        base_fatal("the program calls %s, but has loaded no MPI library",
                   format_call_name(first_call->id));
    binding->library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    choose_backend(found.dli_fname);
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

void *shim_bind_stub(const Call *call)
{
    if (format_call_info(call->id)->shape > SHAPE_QUERY || shim_bind_find("PMPI_Get_version"))
        return NULL;
    return shim_bind_find(format_call_name(call->id));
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
