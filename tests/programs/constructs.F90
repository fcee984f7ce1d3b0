! OpenMP from Fortran: a dynamic loop, locks by their Fortran names, a reduction and tasks. The
! thread whose number is the timing comes first to each.
program constructs
  use mpi
  use omp_lib
  use, intrinsic :: iso_c_binding
  implicit none
  interface
    subroutine steer_start_world() bind(c)
    end subroutine
    subroutine steer_round() bind(c)
    end subroutine
    subroutine gate_open(gate) bind(c)
      import
      integer(c_int), value :: gate
    end subroutine
    subroutine gate_wait(gate) bind(c)
      import
      integer(c_int), value :: gate
    end subroutine
    subroutine say_pair(label, first, second) bind(c)
      import
      character(kind=c_char) :: label(*)
      integer(c_int), value :: first, second
    end subroutine
  end interface
  integer :: error, i, me, place, owners(12), runners(4), order, depth
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest_lock
  character :: timing
  real(8) :: total
  real(8), parameter :: parts(0:2) = [1d20, 1d0, -1d20]

  call MPI_Init(error)
  call steer_start_world()
  call steer_round()
  call get_environment_variable('STEER_TIMING', timing)
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest_lock)
  order = 0
  total = 0
  !$omp parallel num_threads(3) private(me, place)
  me = omp_get_thread_num()
  place = mod(me + merge(1, 0, timing == '1'), 3)
  if (place > 0) call gate_wait(place - 1)
  !$omp do schedule(dynamic, 2)
  do i = 1, 12
    owners(i) = me
  end do
  !$omp end do nowait
  call omp_set_lock(lock)
  order = 10 * order + me
  call omp_unset_lock(lock)
  call omp_set_nest_lock(nest_lock)
  depth = 10 * omp_test_nest_lock(nest_lock) + me
  call omp_unset_nest_lock(nest_lock)
  call omp_unset_nest_lock(nest_lock)
  !$omp do schedule(static) reduction(+: total)
  do i = 0, 2
    total = total + parts(i)
  end do
  !$omp end do nowait
  !$omp single
  do i = 1, 4
    !$omp task firstprivate(i)
    runners(i) = omp_get_thread_num()
    !$omp end task
  end do
  !$omp taskwait
  !$omp end single nowait
  call gate_open(place)
  !$omp end parallel
  call say_pair("race chunks" // c_null_char, owners(1), sum(owners))
  call say_pair("race lock" // c_null_char, order, 0)
  call say_pair("race nested lock" // c_null_char, depth, 0)
  call say_pair("race reduction" // c_null_char, int(total), 0)
  call say_pair("race tasks" // c_null_char, runners(1), sum(runners))
  call MPI_Finalize(error)
end program
