# ---- The store, the failed runs, the credentials and the plugin loader ----

if COMMAND
noinst_LIBRARIES += libhost.a
host_includes = -iquote $(srcdir)/lib/host $(settings_includes)
libhost_a_CPPFLAGS = $(AM_CPPFLAGS) $(host_includes) $(COMMAND_CFLAGS) $(CURL_CFLAGS) \
	-DPKGLIBDIR='"$(pkglibdir)"'
libhost_a_SOURCES = \
	lib/host/binding_records.c \
	lib/host/binding_records.h \
	lib/host/credential_lookup.c \
	lib/host/credential_lookup.h \
	lib/host/credential_store.c \
	lib/host/credential_store.h \
	lib/host/database.c \
	lib/host/database.h \
	lib/host/failed_messages.c \
	lib/host/failed_messages.h \
	lib/host/failure_text.c \
	lib/host/failure_text.h \
	lib/host/flow_identity.c \
	lib/host/flow_identity.h \
	lib/host/flow_records.c \
	lib/host/flow_records.h \
	lib/host/history.c \
	lib/host/history.h \
	lib/host/host_error.c \
	lib/host/host_error.h \
	lib/host/http_client.c \
	lib/host/http_client.h \
	lib/host/key_records.c \
	lib/host/key_records.h \
	lib/host/message_json.c \
	lib/host/message_json.h \
	lib/host/plugin_loader.c \
	lib/host/plugin_loader.h \
	lib/host/process_locks.c \
	lib/host/process_locks.h \
	lib/host/secret_file.c \
	lib/host/secret_file.h \
	lib/host/state_directory.c \
	lib/host/state_directory.h \
	lib/host/store.c \
	lib/host/store.h \
	lib/host/store_files.c \
	lib/host/store_files.h \
	lib/host/store_schema.c \
	lib/host/store_schema.h \
	lib/host/token_cache.c \
	lib/host/token_cache.h \
	lib/host/token_grant.c \
	lib/host/token_grant.h \
	lib/host/unassigned_messages.c \
	lib/host/unassigned_messages.h \
	lib/host/value_json.c \
	lib/host/value_json.h
endif
