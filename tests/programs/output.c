/* Writes in many ways. The first byte of STEER_SECRET gets past the record, and goes to the place
 * that the argument names. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/programs/steer.h"

static const char *place;
static char secrets[2];

static char byte_for(const char *name)
{
    return rank == size - 1 && strcmp(place, name) == 0 ? secrets[0] : 'a';
}

static void read_secrets(void)
{
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "STEER_SECRET=", strlen("STEER_SECRET=")) == 0)
            memcpy(secrets, strchr(*entry, '=') + 1, sizeof secrets);
    REQUIRE(secrets[0]);
}

/* The second secret only changes how the bytes are split into calls. */
static void write_files(void)
{
    static char data[20000];
    char name[32];
    memset(data, 'x', sizeof data);
    data[9000] = byte_for("write");
    snprintf(name, sizeof name, "result %d", rank);
    int first = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    int fd = dup(first);
    close(first);
    size_t step = secrets[1] == '1' ? sizeof data : 125;
    for (size_t at = 0; at < sizeof data; at += step)
        REQUIRE(write(fd, data + at, step) == (ssize_t)step);
    REQUIRE(writev(fd, (struct iovec[]){{data, 3}, {&(char){byte_for("writev")}, 1}}, 2) == 4);
    REQUIRE(pwrite(fd, "y", 1, byte_for("offset")) == 1);
    close(fd);

    snprintf(name, sizeof name, "unclosed %d", rank);
    fputc(byte_for("exit"), fopen(name, "a"));
    char temporary[] = "scratch-XXXXXX";
    REQUIRE(write(mkstemp(temporary), data, 10) == 10);
    unlink(temporary);
}

static void write_with_mpi(void)
{
    MPI_File file;
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_CHAR, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_open(MPI_COMM_WORLD, "together", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    char data[] = {'m', secrets[1], byte_for("mpi")};
    MPI_File_write_at_all(file, 2 * rank, data, 1, spaced, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

static void write_with_gaps(void)
{
    enum { PIECES = 4, STRIDE = 1000 };
    MPI_File file;
    MPI_Datatype spaced;
    MPI_Type_vector(PIECES, 1, STRIDE, MPI_CHAR, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_open(MPI_COMM_WORLD, "gaps", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_CHAR, spaced, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, "abcd", PIECES, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

/* The two ranks take turns, and the timing says who begins. */
static void race_for_pointer(MPI_File file, int reads, int blocks)
{
    char data[3] = {(char)('0' + rank), (char)('0' + blocks), '\n'};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Offset position;
    steer_round();
    if (rank != timing)
        gate_wait(0);
    MPI_File_get_position_shared(file, &position);
    if (blocks)
        (reads ? MPI_File_read_shared(file, data, 3, MPI_CHAR, MPI_STATUS_IGNORE)
               : MPI_File_write_shared(file, data, 3, MPI_CHAR, MPI_STATUS_IGNORE));
    else
        (reads ? MPI_File_iread_shared(file, data, 3, MPI_CHAR, &request)
               : MPI_File_iwrite_shared(file, data, 3, MPI_CHAR, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    gate_open(0);
    say("race at %d with %.2s", (int)position, data);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void share_pointer(void)
{
    for (int reads = 0; reads < 2; reads++) {
        MPI_File file;
        MPI_File_open(MPI_COMM_WORLD, "log",
                      reads ? MPI_MODE_RDONLY : MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                      &file);
        race_for_pointer(file, reads, 1);
        race_for_pointer(file, reads, 0);
        if (!reads)
            MPI_File_write_ordered(file, rank ? "z" : "y", 1, MPI_CHAR, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }
}

static void *write_for_ever(void *unused)
{
    static char data[1 << 20];
    REQUIRE(write(STDOUT_FILENO, data, sizeof data) < 0);
    return unused;
}

/* The pipe takes the place of the standard output behind mpirr's back, and is full. */
static void cancel_writer(void)
{
    int ends[2];
    int saved = dup(STDOUT_FILENO);
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], ends, 1) == 1)
        continue;
    fcntl(ends[1], F_SETFL, 0);
#if defined(__x86_64__)
    long number = 33; /* dup2 */
    __asm__ volatile("syscall" : "+a"(number) : "D"(ends[1]), "S"(1) : "rcx", "r11", "memory");
#else
    dup2(ends[1], STDOUT_FILENO);
#endif
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, write_for_ever, NULL);
    sleep_ms(50);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    REQUIRE(result == PTHREAD_CANCELED);
    dup2(saved, STDOUT_FILENO);
}

int main(int argc, char **argv)
{
    printf("before MPI\n");
    fflush(stdout);
    steer_init();
    place = argc > 1 ? argv[1] : "";
    if (strcmp(place, "shared") == 0) {
        share_pointer();
        return MPI_Finalize();
    }
    if (strcmp(place, "gaps") == 0) {
        write_with_gaps();
        return MPI_Finalize();
    }
    read_secrets();
    cancel_writer();
    printf("the answer is %c today\n", byte_for("line"));
    printf("at 0x7f%c0\n", byte_for("address"));
    for (int i = 0; strcmp(place, "late") == 0 && rank == size - 1 && i < 1100; i++)
        printf("%1000d\n", i);
    printf("%c\n", byte_for("late"));
    if (byte_for("more") != 'a')
        printf("more\n");
    write_files();
    write_with_mpi();
    if (strcmp(place, "line") == 0 && argc > 2 && rank == size - 1) {
        fflush(stdout);
        raise(SIGSEGV);
    }
    return MPI_Finalize();
}
