/* A job's command and its reaper, with no MPI. */
#include <check.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/process.h"
#include "tests/unit/run.h"
#include "tools/launch/job.h"
#include "tools/util/process.h"

/* The reaper is stopped until the command has ended, so it leaves without reading all. */
START_TEST(the_status_outlasts_unread_requests)
{
    int input[2];
    ck_assert_int_eq(pipe2(input, O_CLOEXEC), 0);
    Job job;
    ck_assert(
        tool_job_start(&job, &(JobSpec){.command = (char *[]){"sh", "-c", "read x; exit 7", NULL},
                                        .input = input[0]}));
    kill(job.reaper, SIGSTOP);
    waitpid(job.reaper, NULL, WUNTRACED);
    ck_assert_int_eq(write(input[1], "\n", 1), 1);
    while (tool_process_state(job.pid) != 'Z')
        usleep(1000);
    tool_job_note_files(&job);
    tool_job_note_files(&job);
    kill(job.reaper, SIGCONT);
    waitid(P_PID, (id_t)job.reaper, &(siginfo_t){0}, WEXITED | WNOWAIT);
    ck_assert(tool_job_poll(&job, 0));
    ck_assert_int_eq(job.status, 7);
}
END_TEST

/* A launcher acts on signals in its first thread, unless it blocks them there. */
START_TEST(a_stopped_command_is_signalled_in_its_first_thread)
{
    bool blocks = _i;
    char *command[] = {"env", blocks ? "--block-signal=TERM" : "--", "sleep", "1000", NULL};
    Job job;
    ck_assert(tool_job_start(&job, &(JobSpec){.command = command}));
    while (strcmp(base_process_read(job.pid).name, "sleep") != 0)
        usleep(1000);
    kill(job.pid, SIGSTOP);
    while (tool_process_state(job.pid) != 'T')
        usleep(1000);
    tool_job_terminate(&job);
    while (!tool_process_has_pending(job.pid, SIGTERM))
        usleep(1000);
    ck_assert(tool_process_set_has(job.pid, blocks ? "ShdPnd" : "SigPnd", SIGTERM));
    tool_job_stop(&job, 0);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("job");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, the_status_outlasts_unread_requests);
    tcase_add_loop_test(tests, a_stopped_command_is_signalled_in_its_first_thread, 0, 2);
    Suite *suite = suite_create("launch");
    suite_add_tcase(suite, tests);
    return unit_run(suite);
}
