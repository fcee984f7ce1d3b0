/* Ranks 1 and 2 race for rank 0's memory, with each one-sided call in each kind of epoch, on the
 * sort of window that the argument names. A second argument asks for every call, not just one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/programs/race.h"

typedef struct {
    int64_t number;
    double sum;
} Memory;

typedef enum { FENCE, START, SHARED, EXCLUSIVE, ALL, UNCHECKED, EPOCHS } Epoch;
typedef enum { ADD, REPLACE, FETCH, SWAP, GET_ADD, REQUEST_ADD, REQUEST_GET_ADD, FORMS } Form;

static const char *const epoch_names[] = {"fence",     "start", "shared",
                                          "exclusive", "all",   "nocheck"};

static MPI_Win window;
static Memory own, *memory = &own;
static MPI_Aint number_at, sum_at = offsetof(Memory, sum);
static MPI_Group owner, racers;

static void create(const char *sort)
{
    if (strcmp(sort, "create") == 0) {
        MPI_Win_create(memory, sizeof own, 1, MPI_INFO_NULL, WORLD, &window);
    } else if (strcmp(sort, "allocate") == 0) {
        MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    } else if (strcmp(sort, "shared") == 0) {
        MPI_Win_allocate_shared(sizeof own, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
        MPI_Win_attach(window, memory, sizeof own);
        MPI_Get_address(memory, &number_at);
        MPI_Bcast(&number_at, 1, MPI_AINT, 0, WORLD);
        sum_at += number_at;
    }
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){0}, &owner);
    MPI_Group_excl(all, 1, (int[]){0}, &racers);
}

/* The sum starts at 1, and ends as 0 if rank 1 comes first, or else as 1. */
static void operate(Form form, int64_t *fetched)
{
    static const double terms[] = {0, 0x1p53, -0x1p53};
    static const int64_t values[] = {0, 1, 2};
    const int64_t *value = &values[rank];
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == ADD)
        MPI_Accumulate(&terms[rank], 1, MPI_DOUBLE, 0, sum_at, 1, MPI_DOUBLE, MPI_SUM, window);
    else if (form == REPLACE)
        MPI_Accumulate(value, 1, MPI_INT64_T, 0, number_at, 1, MPI_INT64_T, MPI_REPLACE, window);
    else if (form == FETCH)
        MPI_Fetch_and_op(value, fetched, MPI_INT64_T, 0, number_at, MPI_SUM, window);
    else if (form == SWAP)
        MPI_Compare_and_swap(value, &values[0], fetched, MPI_INT64_T, 0, number_at, window);
    else if (form == GET_ADD)
        MPI_Get_accumulate(value, 1, MPI_INT64_T, fetched, 1, MPI_INT64_T, 0, number_at, 1,
                           MPI_INT64_T, MPI_SUM, window);
    else if (form == REQUEST_ADD)
        MPI_Raccumulate(&terms[rank], 1, MPI_DOUBLE, 0, sum_at, 1, MPI_DOUBLE, MPI_SUM, window,
                        &request);
    else
        MPI_Rget_accumulate(value, 1, MPI_INT64_T, fetched, 1, MPI_INT64_T, 0, number_at, 1,
                            MPI_INT64_T, MPI_SUM, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void lock(Epoch epoch)
{
    if (epoch >= ALL)
        MPI_Win_lock_all(epoch == ALL ? 0 : MPI_MODE_NOCHECK, window);
    else
        MPI_Win_lock(epoch == SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window);
}

static void unlock(Epoch epoch)
{
    if (epoch >= ALL)
        MPI_Win_unlock_all(window);
    else
        MPI_Win_unlock(0, window);
}

/* Rank 0 takes the result of a race out of its memory, and sets up the next. */
static Memory collect(void)
{
    Memory result = {0};
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        result = *memory;
        *memory = (Memory){0, 1};
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(WORLD);
    return result;
}

static void make_progress(void);

static void watch_memory(void)
{
    make_progress();
    const volatile Memory *watched = memory;
    if (watched->number != 0 || watched->sum != 1)
        gate_open(0);
}

/* The winner's operation may run only in the call that ends its epoch, and a fence does not return
 * without the loser. So it is the target that opens the gate. */
static void await_winner(void)
{
    gate_pastime = watch_memory;
    gate_wait(0);
    gate_pastime = make_progress;
}

static void race_actively(Epoch epoch, Form form, int64_t *fetched)
{
    if (epoch == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    else if (rank == 0)
        MPI_Win_post(racers, 0, window);
    else
        MPI_Win_start(owner, 0, window);
    steer_race();
    if (rank != 0)
        operate(form, fetched);
    else
        await_winner();
    if (epoch == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    else if (rank == 0)
        MPI_Win_wait(window);
    else
        MPI_Win_complete(window);
}

/* Unless the lock is exclusive, the loser has it first, and only the operations' order counts. */
static void race_passively(Epoch epoch, Form form, int64_t *fetched)
{
    if (rank != 0 && epoch != EXCLUSIVE)
        lock(epoch);
    steer_race();
    if (rank != 0) {
        if (epoch == EXCLUSIVE)
            lock(epoch);
        operate(form, fetched);
        unlock(epoch);
        gate_open(0);
    }
    MPI_Barrier(WORLD);
}

static void report(const char *what, Epoch epoch, int winner)
{
    say("race %s in %s: rank %d", what, epoch_names[epoch], winner);
}

static void race_once(Epoch epoch, Form form)
{
    static const char *const names[] = {"add",     "replace",     "fetch",          "swap",
                                        "get-add", "request-add", "request-get-add"};
    int64_t fetched = -1;
    (epoch <= START ? race_actively : race_passively)(epoch, form, &fetched);
    Memory result = collect();
    if (rank == 0 && (form == ADD || form == REQUEST_ADD))
        report(names[form], epoch, 1 + (int)result.sum);
    else if (rank == 0 && form == REPLACE)
        report(names[form], epoch, 3 - (int)result.number);
    else if (rank == 1 && fetched >= 0)
        report(names[form], epoch, fetched == 0 ? 1 : (int)fetched);
}

/* Only the order of the grants decides what rank 2 sees. */
static void race_for_lock(Epoch epoch)
{
    int64_t value = 1;
    steer_race();
    if (rank == 1) {
        lock(EXCLUSIVE);
        MPI_Put(&value, 1, MPI_INT64_T, 0, number_at, 1, MPI_INT64_T, window);
        unlock(EXCLUSIVE);
    } else if (rank == 2) {
        lock(epoch);
        MPI_Get(&value, 1, MPI_INT64_T, 0, number_at, 1, MPI_INT64_T, window);
        unlock(epoch);
        report("grant", epoch, 2 - (int)value);
    }
    if (rank != 0)
        gate_open(0);
    MPI_Barrier(WORLD);
    collect();
}

/* Under timing 0, the epoch cannot end before the first test; under timing 1, it has. */
static void test_exposure(void)
{
    steer_round();
    if (rank != 0) {
        MPI_Win_start(owner, 0, window);
        if (timing == 0)
            gate_wait(0);
        MPI_Win_complete(window);
        gate_open(rank);
        return;
    }
    MPI_Win_post(racers, 0, window);
    for (int racer = 1; racer <= 2 && timing == 1; racer++)
        gate_wait(racer);
    int misses = 0;
    for (int done; MPI_Win_test(window, &done), !done; misses++)
        gate_open(0);
    say("tested %s", misses ? "in vain" : "once");
    say("varies misses %d", misses);
}

/* In memory, the library's symbols give mpirr's entry points. */
static void *find_in_mpi_file(const char *name)
{
    Dl_info library;
    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &library));
    int fd = open(library.dli_fname, O_RDONLY);
    const char *file = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    REQUIRE(file != MAP_FAILED);
    close(fd);
    const ElfW(Shdr) *sections = (const void *)(file + ((const ElfW(Ehdr) *)file)->e_shoff);
    const ElfW(Shdr) *table = sections;
    while (table->sh_type != SHT_DYNSYM)
        table++;
    const ElfW(Sym) *symbol = (const void *)(file + table->sh_offset);
    while (strcmp(file + sections[table->sh_link].sh_offset + symbol->st_name, name) != 0)
        symbol++;
    return (char *)library.dli_fbase + symbol->st_value;
}

/* A rank at a gate may be a target. MPI's own function is called, so that mpirr does not see it. */
static void make_progress(void)
{
    static __typeof__(&MPI_Iprobe) probe;
    if (!probe)
        probe = (__typeof__(probe))find_in_mpi_file("PMPI_Iprobe");
    for (int i = 0, found; i < 16; i++)
        probe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    steer_init();
    gate_pastime = make_progress;
    create(argv[1]);
    collect();
    for (Epoch epoch = 0; epoch < EPOCHS; epoch++)
        for (Form form = 0; form < (epoch <= START ? REQUEST_ADD : FORMS); form++)
            if (form == FETCH || (argc > 2 && (epoch == FENCE || epoch == UNCHECKED)))
                race_once(epoch, form);
    for (Epoch epoch = SHARED; epoch <= ALL; epoch++)
        race_for_lock(epoch);
    test_exposure();
    MPI_Win_free(&window);
    return MPI_Finalize();
}
