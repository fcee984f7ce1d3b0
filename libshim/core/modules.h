/* The program and the libraries in this process: whose code an address is in, and build ids. */
#ifndef LIBSHIM_CORE_MODULES_H
#define LIBSHIM_CORE_MODULES_H

#include <link.h>

#include "libformat/status.h"
#include "libshim/core/call.h"

typedef enum {
    MODULE_PROGRAM,   /* the program, or a library of its choosing */
    MODULE_BINDING,   /* MPI's Fortran or C++ layer, which calls MPI on the program's behalf */
    MODULE_ALLOCATOR, /* a replacement for malloc, which reads clocks for itself */
    MODULE_MPI,       /* MPI and what it is built on */
    MODULE_MPIRR,
} ModuleKind;

/* Quick for an address in a module that has been asked about before. Any thread may ask. */
ModuleKind shim_module_kind(const void *address);

/* What the locks are for that some code takes. */
typedef enum {
    LOCKS_OF_PROGRAM,
    LOCKS_OF_OUTPUT, /* Fortran's units */
    LOCKS_OF_CXX,    /* the program's too, but for the C++ library's own one-time initialisations */
    LOCKS_OF_RUNTIME, /* taken as often as the timing of its threads has it */
} ModuleLocks;

/* As quick. */
ModuleLocks shim_module_locks(const void *address);

/* Whether two addresses are in the code of one module. As quick. */
bool shim_module_is_same(const void *one, const void *other);

/* Describes the module that holds `address`, without allocating. False if none does. */
bool shim_module_find(Word address, Module *module, Word *bias, ModuleKind *kind);

/* The executable. */
void shim_module_program(Module *module);

bool shim_module_contains(const struct dl_phdr_info *info, Word address);
ModuleKind shim_module_kind_of(const struct dl_phdr_info *info);

/* Whether a file's name starts with one of the prefixes, which end with NULL. A prefix must not end
 * within a word: libpsm2 is a network's, but libpsmile is a program's. */
bool shim_module_name_is_any(const char *name, const char *const *prefixes);

#endif
