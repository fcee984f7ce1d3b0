# Finds the compiler wrapper of each family of MPI, and from it the headers that the family's backend
# is compiled against. Nothing is linked to an MPI.

# MPIRR_FIND_FAMILY(NAME, VARIABLE, TITLE, MACRO-THAT-ITS-HEADER-DEFINES)
AC_DEFUN([MPIRR_FIND_FAMILY], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=MPICC], [the compiler wrapper of $3, or "no"])])
AC_MSG_CHECKING([for $3])
AS_CASE([$with_$1],
    [no], [set --],
    [yes | ""], [set -- ${MPICC:+"$MPICC"} mpicc.$1 mpicc],
    [set -- "$with_$1"])
for wrapper; do
    includes=
    for word in `"$wrapper" -show 2>/dev/null`; do
        AS_CASE([$word], [-I*], [includes="$includes -isystem ${word@%:@-I}"])
    done
    test -n "$includes" || continue
    mpirr_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$includes $CPPFLAGS"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([@%:@include <mpi.h>], [return $4;])],
        [$2_MPICC=`command -v "$wrapper"` $2_CPPFLAGS=$includes])
    CPPFLAGS=$mpirr_saved_CPPFLAGS
    test -z "$$2_MPICC" || break
done
AC_MSG_RESULT([${$2_MPICC:-no}])
AS_IF([test -n "$$2_MPICC"], [FAMILIES="$FAMILIES $1"; AC_DEFINE([HAVE_$2], [1], [A backend is built for $3.])],
    [test "${with_$1:-no}" != no], [AC_MSG_ERROR([--with-$1=$with_$1 gives no compiler wrapper of $3])])
AC_SUBST([$2_MPICC])
AC_SUBST([$2_CPPFLAGS])
])

AC_DEFUN([MPIRR_FIND_MPI], [
AC_ARG_VAR([MPICC], [an MPI compiler wrapper to try before the usual ones])
AC_SUBST([FAMILIES], [""])
MPIRR_FIND_FAMILY([mpich], [MPICH], [MPICH], [MPICH_NUMVERSION])
MPIRR_FIND_FAMILY([openmpi], [OPENMPI], [Open MPI], [OMPI_MAJOR_VERSION])
AS_IF([test -z "$FAMILIES"],
    [MPIRR_MISSING([MPI], [libmpich-dev or libopenmpi-dev], [mpich-devel or openmpi-devel])])
])
