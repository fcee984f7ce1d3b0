/* A program that never calls MPI_Init, and has no MPI_COMM_WORLD. */
#include "tests/programs/race.h"

int main(void)
{
#if HAS_MPI_4
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Comm copy;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "sessions", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    steer_start(comm);
    race_on(comm, 0, "race from a group");
    MPI_Comm_dup(comm, &copy);
    race_on(copy, 0, "race on its copy");
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
#else
    return 1;
#endif
}
