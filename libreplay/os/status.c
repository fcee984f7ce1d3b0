#include "libreplay/os/status.h"

#include <stdio.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libbase/process.h"
#include "libbase/variables.h"
#include "libshim/core/state.h"

void replay_status_reject_result(void)
{
    if (!base_variable_flag(VARIABLE_VERIFY, true) ||
        base_process_is_traced((pid_t)KERNEL(getpid, 0)))
        return;
    if (!shim.exits_abruptly)
        fflush(NULL);
    _exit(EXIT_MPIRR);
}
