/* Exits with 7 if the file that it is given begins with "f". */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    FILE *file = fopen(argv[1], "r");
    int fails = file && getc(file) == 'f';
    if (file)
        fclose(file);
    MPI_Finalize();
    return fails ? 7 : 0;
}
