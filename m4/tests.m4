# What only the tests need.
AC_DEFUN([MPIRR_TESTS], [
AC_ARG_VAR([PYTHON], [the Python, 3.10 or later with pytest-xdist, that runs the tests])
: "${PYTHON:=python3}"
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [:])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

# Without -no-pie, AddressSanitizer fails at random on kernels with much address randomisation.
SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -no-pie"
mpirr_saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS $SANITIZER_CFLAGS"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [have_sanitizers=yes],
    [AC_MSG_WARN([the compiler has no sanitizers, so the fuzzer is left out])])
CFLAGS=$mpirr_saved_CFLAGS
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([HAVE_SANITIZERS], [test "$have_sanitizers" = yes])
])
