/* Passes a token around the MPI ranks. Each trims once more than its rank; rank 1 holds 64 MiB. */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

char held[64 << 20];

int main(int argc, char **argv)
{
    int rank;
    int size;
    int token = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 1)
        memset(held, 1, sizeof held);
    if (rank > 0)
        MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    token += rank + 1;
    if (rank + 1 < size)
        MPI_Send(&token, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    MPI_Bcast(&token, 1, MPI_INT, size - 1, MPI_COMM_WORLD);
    printf("rank=%d token=%d\n", rank, token);
    for (int i = 0; i <= rank; i++)
        malloc_trim(0);
    return MPI_Finalize();
}
