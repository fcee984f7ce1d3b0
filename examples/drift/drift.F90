! drift.c in Fortran: rank 0 crashes, though the mistake is made by rank 2.
program drift
  use mpi
  implicit none
  integer, parameter :: steps = 2000, per_rank = 8, cells = 64
  integer, allocatable :: batch(:)
  double precision, save :: density(0:cells - 1) = 0
  integer :: rank, ranks, arriving, step, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  arriving = (ranks - 1 - rank) * per_rank
  allocate(batch(per_rank + arriving))

  do step = 0, steps - 1
    if (rank < ranks - 1) call MPI_Recv(batch(per_rank + 1), arriving, MPI_INTEGER, rank + 1, 0, &
                                        MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    if (rank == 0) then
      call deposit(batch(per_rank + 1:))
    else
      call make_particles(batch, rank, step)
      call MPI_Send(batch, per_rank + arriving, MPI_INTEGER, rank - 1, 0, MPI_COMM_WORLD, error)
    end if
  end do
  if (rank == 0) print *, 'the middle cell has mass', density(cells / 2 + 1)
  call MPI_Finalize(error)

contains

  subroutine make_particles(cell, rank, step)
    integer, intent(out) :: cell(per_rank)
    integer, intent(in) :: rank, step
    double precision :: gap, position
    integer :: i
    do i = 1, per_rank
      gap = 8 * (step - 3000 * (rank - 2) - 1500) + i - 6
      position = abs(gap) / gap * 0.01d0 * (i + rank) + 0.5d0
      cell(i) = int(position * cells)
    end do
  end subroutine

  subroutine deposit(cell)
    integer, intent(in) :: cell(:)
    integer :: i
    do i = 1, size(cell)
      density(cell(i)) = density(cell(i)) + 1
    end do
  end subroutine
end program
