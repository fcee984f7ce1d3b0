# Finds the compiler wrapper of each family of MPI, and from it the headers that the family's backend
# is compiled against. Nothing is linked to an MPI.

AC_DEFUN([MPIRR_WRAPPER_FUNCTIONS], [
# The words that a wrapper adds, one a line. Intel's quotes its paths, and Cray's has no -show.
mpirr_wrapper_words() {
    { "$[]1" -show || "$[]1" --cray-print-opts=cflags; } 2>&AS_MESSAGE_LOG_FD </dev/null |
        xargs -r printf '%s\n' 2>&AS_MESSAGE_LOG_FD
}

# Those of them that choose mpi.h, quoted for the shell where that is needed.
mpirr_wrapper_flags() {
    mpirr_wrapper_words "$[]1" | sed -n ['
        /^-DMPI_ABI$/p
        /^-I$/{N;s/\n//;}
        /^-I/!d
        s/^-I//
        /[^[:alnum:]_.,:+@=\/-]/{s/'"'"'/&\\&&/g;s/.*/'"'&'"'/;}
        s/^/-isystem /p'] | tr '\n' ' '
}

# mpirr_header_defines FLAGS MACRO
mpirr_header_defines() {
    echo '@%:@include <mpi.h>' | eval "$CC $[]1 $CPPFLAGS -E -dM -x c -" 2>&AS_MESSAGE_LOG_FD |
        grep "^@%:@define $[]2 " >/dev/null
}
])

# MPIRR_FIND_FAMILY(NAME, VARIABLE, TITLE, MACRO-THAT-ITS-HEADER-DEFINES, USUAL-WRAPPERS)
AC_DEFUN([MPIRR_FIND_FAMILY], [
AC_REQUIRE([MPIRR_WRAPPER_FUNCTIONS])
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=MPICC], [the compiler wrapper of $3, or "no"])])
AC_MSG_CHECKING([for $3])
AS_CASE([$with_$1],
    [no], [set --],
    [yes | ""], [AS_IF([test -n "$mpirr_only"], [set -- "$mpirr_only"], [set -- ${MPICC:+"$MPICC"} $5])],
    [set -- "$with_$1"])
for wrapper; do
    flags=`mpirr_wrapper_flags "$wrapper"`
    # A wrapper that was named may be the compiler itself, which then finds mpi.h unaided.
    if test -n "$flags" || test "$wrapper" = "$with_$1" || test "$wrapper" = "$mpirr_only" &&
        command -v "$wrapper" >/dev/null && mpirr_header_defines "$flags" $4; then
        $2_MPICC=`command -v "$wrapper"` $2_CPPFLAGS=$flags
        break
    fi
done
AC_MSG_RESULT([${$2_MPICC:-no}])
AS_IF([test -n "$$2_MPICC"], [FAMILIES="$FAMILIES $1"; AC_DEFINE([HAVE_$2], [1], [A backend is built for $3.])],
    [test "${with_$1:-no}" != no], [AC_MSG_ERROR([--with-$1=$with_$1 gives no compiler wrapper of $3])])
AC_SUBST([$2_MPICC])
AC_SUBST([$2_CPPFLAGS])
])

AC_DEFUN([MPIRR_FIND_MPI], [
AC_ARG_VAR([MPICC], [an MPI compiler wrapper to try before the usual ones])
AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi=MPICC], [build only for this wrapper's MPI])])
AS_CASE([$with_mpi], [yes], [mpirr_only=], [no], [AC_MSG_ERROR([mpirr cannot be built without MPI])],
    [mpirr_only=$with_mpi])
AC_SUBST([FAMILIES], [""])
MPIRR_FIND_FAMILY([mpich], [MPICH], [MPICH], [MPICH_NUMVERSION], [mpicc.mpich mpicc cc])
MPIRR_FIND_FAMILY([openmpi], [OPENMPI], [Open MPI], [OMPI_MAJOR_VERSION], [mpicc.openmpi mpicc])
MPIRR_FIND_FAMILY([abi], [ABI], [the standard ABI], [MPI_ABI_VERSION],
    [${MPICH_MPICC:+"${MPICH_MPICC}_abi"} mpicc_abi])
AS_IF([test -z "$FAMILIES" && test -n "$mpirr_only"],
    [AC_MSG_ERROR([--with-mpi=$with_mpi gives no compiler wrapper of an MPI that mpirr serves])],
    [test -z "$FAMILIES"],
    [MPIRR_MISSING([MPI], [libmpich-dev or libopenmpi-dev], [mpich-devel or openmpi-devel])])
])
