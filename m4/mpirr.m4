# MPIRR_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE) only takes note, so that MPIRR_STOP_IF_MISSING
# can name everything at once.
AC_DEFUN([MPIRR_MISSING], [mpirr_missing="$mpirr_missing
  $1: $2 on Debian and Ubuntu; $3 on Fedora and RHEL"
])

AC_DEFUN([MPIRR_STOP_IF_MISSING], [
AS_IF([test -n "$mpirr_missing"], [AC_MSG_ERROR([install what is missing:$mpirr_missing
For a library in a place of its own, add the folder of its .pc file to PKG_CONFIG_PATH.
For such an MPI, load its module, or give --with-mpich=MPICC or --with-openmpi=MPICC.])])
])

# MPIRR_EITHER(VALUE, TEXT-IF-IT-IS-YES, TEXT-OTHERWISE)
AC_DEFUN([MPIRR_EITHER], [$(test "$1" = yes && echo "$2" || echo "$3")])

AC_DEFUN([MPIRR_SUMMARY], [
AS_IF([test "$silent" != yes], [cat <<END

mpirr $PACKAGE_VERSION is ready for make.
  prefix       $prefix
  compiler     $CC $CFLAGS
  MPICH        ${MPICH_MPICC:-no: programs that use it will be refused (--with-mpich=MPICC)}
  Open MPI     ${OPENMPI_MPICC:-no: programs that use it will be refused (--with-openmpi=MPICC)}
  standard ABI ${ABI_MPICC:-no: programs that use it will be refused (--with-abi=MPICC)}
  OTF2 export  MPIRR_EITHER([$have_otf2], [yes], [no (Debian: libopen-trace-format2-dev)])
  gdb          $(command -v gdb || echo "not found; only mpirr debug needs it (Debian: gdb)")
  unit tests   MPIRR_EITHER([$have_check], [yes], [no (Debian: check)])
END
])
])

# Sets WARNING_CFLAGS to the warnings that this compiler knows.
AC_DEFUN([MPIRR_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
mpirr_saved_CFLAGS=$CFLAGS
for flag in -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
    -Wno-format-nonliteral -Wundef -Wvla; do
    CFLAGS="$mpirr_saved_CFLAGS -Werror $WARNING_CFLAGS $flag"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([extern int probe;])], [WARNING_CFLAGS="$WARNING_CFLAGS $flag"])
done
CFLAGS=$mpirr_saved_CFLAGS
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])
])
