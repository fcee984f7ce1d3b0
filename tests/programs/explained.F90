! A race whose lines must be found behind MPI's Fortran layer.
program explained
    use mpi
    implicit none
    integer :: rank, value, error, i
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank /= 0) then
        call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error) ! give
    else
        do i = 1, 2
            call MPI_Recv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! take
        end do
    end if
    call MPI_Finalize(error)
end program explained
