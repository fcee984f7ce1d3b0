/* A job that does nothing but move large messages, for extract.py.
 *
 *   mpiexec -n 2 extract CONTENTS MIB MESSAGES
 *
 * Rank 0 makes MIB mebibytes in all, and broadcasts them in MESSAGES parts from one buffer. Each
 * rank sums what it got, and rank 1 prints that.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t noise(uint64_t place)
{
    uint64_t bits = (place + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 31;
}

/* Doubles of which only the leading bytes are like their neighbours'. */
static uint64_t field(uint64_t place)
{
    double value = 1 + 1e-7 * (double)place;
    uint64_t bits;
    memcpy(&bits, &(double){value * value}, sizeof bits);
    return bits;
}

/* Pairs of 32-bit integers that count up. */
static uint64_t indices(uint64_t place)
{
    return 2 * place | (2 * place + 1) << 32;
}

/* One word in 16 is not zero. */
static uint64_t sparse(uint64_t place)
{
    return noise(place) >> 60 ? 0 : noise(~place);
}

static uint64_t zeros(uint64_t place)
{
    (void)place;
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*word)(uint64_t place);
    } contents[] = {{"noise", noise},
                    {"field", field},
                    {"indices", indices},
                    {"sparse", sparse},
                    {"zeros", zeros}};
    uint64_t (*word)(uint64_t) = NULL;
    for (size_t i = 0; argc == 4 && i < sizeof contents / sizeof *contents; i++)
        if (strcmp(argv[1], contents[i].name) == 0)
            word = contents[i].word;
    if (!word) {
        fputs("usage: extract noise|field|indices|sparse|zeros MIB MESSAGES\n", stderr);
        return 2;
    }
    size_t messages = strtoul(argv[3], NULL, 10);
    size_t count = (strtoul(argv[2], NULL, 10) << 20) / sizeof(uint64_t) / messages;
    uint64_t *words = malloc(count * sizeof *words);
    uint64_t sum = 0;
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t message = 0; message < messages; message++) {
        for (size_t i = 0; i < count && rank == 0; i++)
            words[i] = word(message * count + i);
        MPI_Bcast(words, (int)count, MPI_UINT64_T, 0, MPI_COMM_WORLD);
        for (size_t i = 0; i < count; i++)
            sum = 3 * sum + words[i];
    }
    if (rank == 1)
        printf("%016llx\n", (unsigned long long)sum);
    free(words);
    return MPI_Finalize();
}
