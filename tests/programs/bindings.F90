! The same races through each Fortran binding: -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08.
#ifdef USE_MPI_F08
#define REQUEST type(MPI_Request)
#define STATUS type(MPI_Status) :: status
#define SOURCE status%MPI_SOURCE
#else
#define REQUEST integer
#define STATUS integer :: status(MPI_STATUS_SIZE)
#define SOURCE status(MPI_SOURCE)
#endif

program bindings
    use iso_c_binding
#if defined USE_MPI_F08
    use mpi_f08
#elif defined USE_MPI
    use mpi
#endif
    implicit none
#ifdef MPIF_H
    include 'mpif.h'
#endif
    interface
        subroutine steer_start_world() bind(c)
        end subroutine
        subroutine steer_race() bind(c)
        end subroutine
        subroutine gate_open(gate) bind(c)
            import
            integer(c_int), value :: gate
        end subroutine
        subroutine say_pair(label, first, second) bind(c)
            import
            character(kind=c_char) :: label(*)
            integer(c_int), value :: first, second
        end subroutine
    end interface

    character(len=8), parameter :: forms(6) = &
        [character(len=8) :: 'Recv', 'Wait', 'Waitany', 'Testsome', 'Iprobe', 'Start']
    integer :: rank, form, first, total, error

    call MPI_Init(error)
    call steer_start_world()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    do form = 1, size(forms)
        call steer_race()
        if (rank == 0) then
            first = receive()
            call gate_open(0)
            call say_pair('race ' // trim(forms(form)) // c_null_char, first, receive())
        else
            call MPI_Send(rank, 1, MPI_INTEGER, 0, form, MPI_COMM_WORLD, error)
        end if
    end do
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (total /= 6) error stop 'MPI_IN_PLACE was not understood'
    call MPI_Finalize(error)

contains

    integer function receive()
        integer, volatile :: value
        integer :: which, done, indices(2)
        logical :: flag
        REQUEST :: requests(2)
        STATUS

        requests(1) = MPI_REQUEST_NULL
        if (form >= 2 .and. form <= 4) call MPI_Irecv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, &
                                                      form, MPI_COMM_WORLD, requests(2), error)
        select case (forms(form))
        case ('Recv')
            call MPI_Recv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, form, MPI_COMM_WORLD, status, error)
            if (SOURCE /= value) error stop 'the status is wrong'
        case ('Wait')
            call MPI_Wait(requests(2), MPI_STATUS_IGNORE, error)
        case ('Waitany')
            call MPI_Waitany(2, requests, which, status, error)
            call say_pair('index' // c_null_char, which, 0)
        case ('Testsome')
            done = 0
            do while (done == 0)
                call MPI_Testsome(2, requests, done, indices, MPI_STATUSES_IGNORE, error)
            end do
        case ('Iprobe')
            flag = .false.
            do while (.not. flag)
                call MPI_Iprobe(MPI_ANY_SOURCE, form, MPI_COMM_WORLD, flag, status, error)
            end do
            call MPI_Recv(value, 1, MPI_INTEGER, SOURCE, form, MPI_COMM_WORLD, &
                          MPI_STATUS_IGNORE, error)
        case ('Start')
            call MPI_Recv_init(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, form, MPI_COMM_WORLD, &
                               requests(2), error)
            call MPI_Start(requests(2), error)
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
            call MPI_Request_free(requests(2), error)
        end select
        receive = value
    end function

end program
