/* A Unix socket's address is a path, and binding it makes a file. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libshim/core/stack.h"
#include "libshim/files/files.h"
#include "libshim/files/state.h"

typedef struct {
    struct sockaddr_un address;
    char end; /* the path need not have one */
    bool binds, is_moved;
    int error;
} SocketPath;

/* An address is short. The descriptor stays open, since getsockname gives out this spelling. */
static void shorten(char *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", strrchr(path, '/') + 1);
    base_path_pop(path);
    long folder = KERNEL(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
    snprintf(path, PATH_MAX, "/proc/%ld/fd/%ld/%s", KERNEL(getpid, 0), folder, name);
}

static void move(void *context)
{
    SocketPath *socket = context;
    Place place;
    char path[PATH_MAX];
    shim_place_find(&place, AT_FDCWD, socket->address.sun_path, !socket->binds);
    socket->is_moved = place.owner != OWNER_MACHINE && (socket->binds || place.is_diverted) &&
                       !shim_owner_is_mpirr(socket->address.sun_path);
    if (!socket->is_moved)
        return;
    socket->error = place.error;
    if (!socket->error && socket->binds == (place.layers != 0))
        socket->error = socket->binds ? EADDRINUSE : ENOENT;
    if (socket->error)
        return;
    if (socket->binds)
        control_tree_prepare(&shim_files.tree, LAYER_WRITTEN, place.path, path);
    else
        shim_place_locate(&place, path);
    if (strlen(path) >= sizeof socket->address.sun_path)
        shorten(path);
    if (!*path || strlen(path) >= sizeof socket->address.sun_path)
        socket->error = ENAMETOOLONG;
    else
        memcpy(socket->address.sun_path, path, strlen(path) + 1);
}

bool shim_sys_socket_path(Syscall *call)
{
    const struct sockaddr_un *given = shim_pointer(call->args[1]);
    size_t size = (socklen_t)call->args[2];
    if (!given || size <= offsetof(struct sockaddr_un, sun_path) || size > sizeof *given ||
        given->sun_family != AF_UNIX || !*given->sun_path)
        return false;
    SocketPath socket = {.binds = call->number == SYS_bind};
    memcpy(&socket.address, given, size);
    shim_stack_run(move, &socket);
    if (socket.is_moved)
        call->result = socket.error ? -socket.error
                                    : KERNEL_FIVE(call->number, call->args[0], &socket.address,
                                                  sizeof socket.address, 0, 0, 0);
    return socket.is_moved;
}
