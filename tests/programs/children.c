/* Ranks that fork, and run commands, between races. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/race.h"

static void fork_child(int crash)
{
    pid_t child = fork();
    if (child == 0) {
        if (crash)
            abort();
        exit(7); /* runs the exit handlers that it inherited */
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    say("child: %d", WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

int main(void)
{
    REQUIRE(system("true") == 0);
    steer_init();
    race("race before forking");
    fork_child(0);
    fork_child(1);
    race("race after forking");
    say("system: %d", WEXITSTATUS(system("exit 5")));
    char line[16];
    FILE *pipe = popen("echo piped 2>&1", "r");
    REQUIRE(pipe && fgets(line, sizeof line, pipe) && pclose(pipe) == 0);
    say("popen: %.5s", line);
    race("race after commands");
    return MPI_Finalize();
}
