/* Runs the `main` of the library that is named, with which it shares no symbols. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", argc > 1 ? dlerror() : "usage: loader LIBRARY");
        return 2;
    }
    return ((int (*)(void))dlsym(library, "main"))();
}
