# libotf2 is optional: without it, mpirr export refuses that one format.
AC_DEFUN([MPIRR_OTF2], [
AC_ARG_WITH([otf2], [AS_HELP_STRING([--with-otf2],
    [export OTF2 with libotf2 3.0 or later (default: if pkg-config finds it)])], [], [with_otf2=auto])
have_otf2=no
AS_CASE([$with_otf2],
    [no], [],
    [auto], [PKG_CHECK_MODULES([OTF2], [otf2 >= 3.0], [have_otf2=yes], [:])],
    [yes], [PKG_CHECK_MODULES([OTF2], [otf2 >= 3.0], [have_otf2=yes],
        [MPIRR_MISSING([libotf2 3.0], [libopen-trace-format2-dev], [otf2-devel])])],
    [AC_MSG_ERROR([--with-otf2 takes no folder; add the one with otf2.pc to PKG_CONFIG_PATH])])
AS_IF([test "$have_otf2" = yes], [AC_DEFINE([HAVE_OTF2], [1], [Define if libotf2 is used.])])
AM_CONDITIONAL([HAVE_OTF2], [test "$have_otf2" = yes])
])
