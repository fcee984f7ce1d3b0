/* Lets messages pile up at rank 1, and says what a program sees of MPI_T. */
#include <string.h>

#include "tests/programs/race.h"

enum { MESSAGES = 20 };

static void look_at_queue(void)
{
    int index;
    if (MPI_T_pvar_get_index("pml_ob1_unexpected_msgq_length", MPI_T_PVAR_CLASS_SIZE, &index))
        return;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Comm world = WORLD;
    int count;
    unsigned lengths[2];
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, &world, &handle, &count);
    MPI_T_pvar_read(session, handle, lengths);
    say("queued %u", lengths[0]);
    MPI_T_pvar_session_free(&session);
}

static void look_at_variables(void)
{
    int level;
    int count;
    MPI_Query_thread(&level);
    say("thread level %d", level);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_cvar_get_num(&count);
    say("%d control variables", count);
    look_at_queue();
    MPI_T_finalize();
}

int main(int argc, char **argv)
{
    (void)argv;
    steer_init();
    for (int tag = 0; rank == 0 && tag <= MESSAGES; tag++)
        send_int(0, 1, tag, WORLD);
    if (rank == 1) {
        receive_int(0, MESSAGES, WORLD);
        if (argc > 1)
            look_at_variables();
        for (int tag = 0; tag < MESSAGES; tag++)
            receive_int(0, tag, WORLD);
    }
    say("done");
    return MPI_Finalize();
}
