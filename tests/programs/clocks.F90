! Clocks and entropy through the Fortran runtime and each binding: -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08.
program clocks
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
        subroutine say_pair(label, first, second) bind(c)
            import
            character(kind=c_char) :: label(*)
            integer(c_int), value :: first, second
        end subroutine
    end interface

    integer :: error, date(8), halves(2)
    integer(c_int64_t) :: ticks
    double precision :: seconds, chance

    call random_number(chance)
    call MPI_Init(error)
    call steer_start_world()
    call say_bits('RANDOM_NUMBER', chance)

    ! Open MPI's first time is always 0.
    seconds = MPI_Wtime()
    call execute_command_line('true')
    call say_bits('MPI_WTIME', MPI_Wtime())
    call system_clock(ticks)
    call say_bits('SYSTEM_CLOCK', transfer(ticks, seconds))
    call cpu_time(seconds)
    call say_bits('clock CPU_TIME', seconds)
    call date_and_time(values=date)
    call say_pair('DATE_AND_TIME'//c_null_char, 60 * date(6) + date(7), date(8))
    call MPI_Finalize(error)
contains
    subroutine say_bits(label, value)
        character(*) :: label
        double precision :: value
        halves = transfer(value, halves)
        call say_pair(label//c_null_char, halves(1), halves(2))
    end subroutine
end program
