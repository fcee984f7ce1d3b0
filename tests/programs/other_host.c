/* A library to preload, which gives the host another name. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    strcpy(name->nodename, "localhost");
    return result;
}

int gethostname(char *name, size_t len)
{
    strncpy(name, "localhost", len);
    return 0;
}
