# MPIRR_MISSING(WHAT, DEBIAN-PACKAGE)
AC_DEFUN([MPIRR_MISSING], [AC_MSG_ERROR([$1 is missing; on Debian it is in the package $2])])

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
