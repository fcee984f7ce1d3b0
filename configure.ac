AC_INIT([mpirr], [2.0.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([libformat/calls.def])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SUBST([ARFLAGS], ["${ARFLAGS:-cr}"])
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AS_IF([test -z "$OBJCOPY"], [MPIRR_MISSING([objcopy], [binutils], [binutils])])
AC_C_BIGENDIAN([AC_MSG_ERROR([records are little-endian, and so must the machine be])], [:])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 is missing; it is in the package pkgconf])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"],
    [MPIRR_MISSING([pkg-config], [pkgconf], [pkgconf-pkg-config]) MPIRR_STOP_IF_MISSING])

AC_CHECK_DECL([XXH3_64bits], [], [MPIRR_MISSING([xxHash 0.8], [libxxhash-dev], [xxhash-devel])],
    [@%:@include <xxhash.h>])
PKG_CHECK_MODULES([ZLIB], [zlib], [], [MPIRR_MISSING([zlib], [zlib1g-dev], [zlib-devel])])

# A shared LZ4 in a preload would take the place of a program's own, in a replay and not before.
AC_ARG_VAR([LZ4_LIBS], [linker flags for LZ4's static library])
: "${LZ4_LIBS=-l:liblz4.a}"
AC_MSG_CHECKING([for a static LZ4 that can go into a shared library])
saved_CFLAGS=$CFLAGS saved_LIBS=$LIBS
CFLAGS="$CFLAGS -fPIC" LIBS="-shared -Wl,--exclude-libs,liblz4.a $LZ4_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <lz4.h>], [return LZ4_compressBound(1);])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     MPIRR_MISSING([LZ4, as a static library], [liblz4-dev], [lz4-static])])
CFLAGS=$saved_CFLAGS LIBS=$saved_LIBS

PKG_CHECK_MODULES([UNWIND], [libunwind], [],
    [MPIRR_MISSING([libunwind], [libunwind-dev], [libunwind-devel])])
AS_CASE([`$CC -dumpmachine`], [x86_64-*], [AC_CHECK_MEMBER([ZydisDecodedInstruction.operand_count_visible],
    [], [MPIRR_MISSING([Zydis 4], [libzydis-dev], [zydis-devel])], [@%:@include <Zydis/Zydis.h>])])
AM_CONDITIONAL([X86_64], [$CC -dumpmachine | grep -q ^x86_64-])
PKG_CHECK_MODULES([DW], [libdw libelf], [], [MPIRR_MISSING([libdw], [libdw-dev], [elfutils-devel])])
PKG_CHECK_MODULES([JANSSON], [jansson], [],
    [MPIRR_MISSING([Jansson], [libjansson-dev], [jansson-devel])])
PKG_CHECK_MODULES([ARCHIVE], [libarchive], [],
    [MPIRR_MISSING([libarchive], [libarchive-dev], [libarchive-devel])])
PKG_CHECK_MODULES([CRYPTO], [libcrypto], [],
    [MPIRR_MISSING([libcrypto], [libssl-dev], [openssl-devel])])
AC_CHECK_LIB([stdc++], [__cxa_demangle], [AC_SUBST([DEMANGLE_LIBS], [-lstdc++])],
    [MPIRR_MISSING([libstdc++], [g++], [gcc-c++])])

# The tarball has the man pages, and a git clone has to make them.
AC_ARG_VAR([LOWDOWN], [the program that converts Markdown to man pages])
AC_CHECK_PROG([LOWDOWN], [lowdown], [lowdown])
AS_IF([test -z "$LOWDOWN" && test ! -f "$srcdir/man/mpirr.1"],
    [MPIRR_MISSING([lowdown, to make the man pages of a git clone], [lowdown], [lowdown])])

MPIRR_WARNINGS
MPIRR_FIND_MPI
MPIRR_OTF2
MPIRR_STOP_IF_MISSING
MPIRR_TESTS

# The command looks for its files in the build tree before it is installed.
AC_CONFIG_LINKS([tools/debug/mpirr.py:tools/debug/mpirr.py tools/debug/solo.py:tools/debug/solo.py])
AC_CONFIG_LINKS([tools/debug/start_pdb.py:tools/debug/start_pdb.py])
AC_CONFIG_FILES([Makefile libmpirr/mpirr.pc])
AC_OUTPUT
MPIRR_SUMMARY
