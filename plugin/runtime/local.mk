# ---- What every plugin needs ----

noinst_LIBRARIES += libruntime.a
runtime_includes = -iquote $(srcdir)/plugin/runtime $(settings_includes)
libruntime_a_CPPFLAGS = $(AM_CPPFLAGS) $(runtime_includes) $(OPENSSL_CFLAGS)
libruntime_a_SOURCES = \
	plugin/runtime/certificates.c \
	plugin/runtime/certificates.h \
	plugin/runtime/connector.c \
	plugin/runtime/connector.h \
	plugin/runtime/dialogs.h \
	plugin/runtime/event_queue.c \
	plugin/runtime/event_queue.h \
	plugin/runtime/notifier.c \
	plugin/runtime/notifier.h \
	plugin/runtime/poller.c \
	plugin/runtime/poller.h \
	plugin/runtime/queued_output.c \
	plugin/runtime/queued_output.h \
	plugin/runtime/reconnect_loop.c \
	plugin/runtime/reconnect_loop.h \
	plugin/runtime/resolver.c \
	plugin/runtime/resolver.h \
	plugin/runtime/send_counters.h \
	plugin/runtime/send_queue.c \
	plugin/runtime/send_queue.h \
	plugin/runtime/step_reporter.c \
	plugin/runtime/step_reporter.h
runtime_libs = libruntime.a $(settings_libs)

# A plugin is never linked against, so it needs none of libtool. For nodelete, see resolver.c.
pluginexecdir = $(pkglibdir)
plugin_ldflags = $(AM_LDFLAGS) -shared -Wl,-z,nodelete -Wl,--exclude-libs,ALL
