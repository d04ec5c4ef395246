# ---- http.so ----

http_descriptors = ui-descriptors/http/request.xml

if HTTP
httpdescriptordir = $(descriptordir)/http
dist_httpdescriptor_DATA = $(http_descriptors)

pluginexec_PROGRAMS += http.so
http_so_CPPFLAGS = $(AM_CPPFLAGS) $(runtime_includes) $(HTTP_CFLAGS) $(OPENSSL_CFLAGS)
http_so_SOURCES = \
	plugin/http/client.c \
	plugin/http/client.h \
	plugin/http/config.c \
	plugin/http/config.h \
	plugin/http/connection_test.c \
	plugin/http/connection_test.h \
	plugin/http/entry.c \
	plugin/http/output.c \
	plugin/http/output.h \
	plugin/http/request.c \
	plugin/http/request.h \
	plugin/http/session.c \
	plugin/http/session.h \
	plugin/http/transfer.c \
	plugin/http/transfer.h
nodist_http_so_SOURCES = http-dialogs.c
http_so_LDFLAGS = $(plugin_ldflags)
http_so_LDADD = $(runtime_libs) $(HTTP_LIBS) $(OPENSSL_LIBS)
endif

CLEANFILES += http-dialogs.c
http-dialogs.c: tools/embed-files $(http_descriptors)
	$(embed) dialog_files $(srcdir) $(http_descriptors) >$@.tmp && mv $@.tmp $@
