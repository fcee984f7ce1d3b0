# What only the tests need.
AC_DEFUN([MPIRR_TESTS], [
AC_ARG_VAR([PYTHON], [the Python, 3.10 or later, that runs the tests])
: "${PYTHON:=python3}"
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
    [AC_MSG_WARN([Check is missing, so the unit tests are left out; on Debian it is in the package check])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
])
