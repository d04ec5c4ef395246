# ---- Containers, values, parsers and errors ----

noinst_LIBRARIES += libbase.a
base_includes = -iquote $(srcdir)/lib/base
libbase_a_CPPFLAGS = $(AM_CPPFLAGS) $(base_includes)
libbase_a_SOURCES = \
	lib/base/abi.c \
	lib/base/abi.h \
	lib/base/arena.c \
	lib/base/arena.h \
	lib/base/backoff.h \
	lib/base/buffer.c \
	lib/base/buffer.h \
	lib/base/clock.h \
	lib/base/embedded.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/list.h \
	lib/base/macros.h \
	lib/base/name_suggestion.c \
	lib/base/name_suggestion.h \
	lib/base/parse.c \
	lib/base/parse.h \
	lib/base/trace_context.c \
	lib/base/trace_context.h \
	lib/base/value.c \
	lib/base/value.h
