AC_INIT([warren], [0.2.0])
AC_CONFIG_SRCDIR([include/warren/plugin.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is recent enough])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if __GNUC__ < 16 && __clang_major__ < 22
#error too old
#endif
]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
  AC_MSG_ERROR([warren needs GCC 16 or Clang 22: put one on PATH, or name it in CC])])
AC_PROG_RANLIB
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_SYS_LARGEFILE

PKG_CHECK_MODULES([XML], [libxml-2.0 >= 2.9])
PKG_CHECK_MODULES([RABBITMQ], [librabbitmq >= 0.11 openssl >= 3.0])
PKG_CHECK_MODULES([OPENSSL], [openssl >= 3.0])
PKG_CHECK_MODULES([JSON], [jansson >= 2.14])

AC_ARG_ENABLE([command],
  [AS_HELP_STRING([--disable-command], [leave out the warren command])],
  [], [enable_command=yes])
AS_IF([test "$enable_command" = yes], [
  PKG_CHECK_MODULES([COMMAND],
    [glib-2.0 >= 2.74 jansson >= 2.14 sqlite3 libcrypto >= 3.0 libmicrohttpd >= 0.9.71])
  PKG_CHECK_MODULES([CURL], [libcurl >= 7.87])])
AM_CONDITIONAL([COMMAND], [test "$enable_command" = yes])

dnl With --disable-command --disable-sql --disable-http, only the connector's libraries above are needed.
AC_ARG_ENABLE([sql],
  [AS_HELP_STRING([--disable-sql], [leave out sql.so, the output for PostgreSQL and CrateDB])],
  [], [enable_sql=yes])
AS_IF([test "$enable_sql" = yes], [PKG_CHECK_MODULES([SQL], [libpq >= 14])])
AM_CONDITIONAL([SQL], [test "$enable_sql" = yes])

AC_ARG_ENABLE([http],
  [AS_HELP_STRING([--disable-http], [leave out http.so, the output and workflow for HTTP])],
  [], [enable_http=yes])
AS_IF([test "$enable_http" = yes], [PKG_CHECK_MODULES([HTTP], [libcurl >= 7.87])])
AM_CONDITIONAL([HTTP], [test "$enable_http" = yes])

AM_CONDITIONAL([NATIVE], [test "$cross_compiling" != yes])

dnl Only `make check` needs CUnit, and it fails without.
PKG_CHECK_MODULES([CUNIT], [cunit], [], [CUNIT_LIBS=-lcunit])

WARNINGS="-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
WARNINGS="$WARNINGS -Wvla -Wundef"
dnl Texts for people are cut to their buffers on purpose.
AS_IF([$CC -Werror -Wformat-truncation=0 -E -x c /dev/null >/dev/null 2>&1],
  [WARNINGS="$WARNINGS -Wformat-truncation=0"])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
