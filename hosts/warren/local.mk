# ---- The command ----

if COMMAND
# One library for each directory. Each sees only the headers of the layers below it:
# lib/host <- io <- flow <- service <- console; lib/host <- conformance; cli sees all.
io_includes = -iquote $(srcdir)/hosts/warren/io $(host_includes)
flow_includes = -iquote $(srcdir)/hosts/warren/flow $(io_includes)
service_includes = -iquote $(srcdir)/hosts/warren/service $(flow_includes)
console_includes = -iquote $(srcdir)/hosts/warren/console $(service_includes)
conformance_includes = -iquote $(srcdir)/hosts/warren/conformance $(host_includes)
command_includes = -iquote $(srcdir)/hosts/warren/cli -iquote $(srcdir)/hosts/warren/conformance \
	$(console_includes)
command_cppflags = $(AM_CPPFLAGS) $(COMMAND_CFLAGS) $(XML_CFLAGS)

noinst_LIBRARIES += libio.a
libio_a_CPPFLAGS = $(command_cppflags) $(io_includes)
libio_a_SOURCES = \
	hosts/warren/io/log.c \
	hosts/warren/io/log.h \
	hosts/warren/io/prompt.c \
	hosts/warren/io/prompt.h \
	hosts/warren/io/signals.c \
	hosts/warren/io/signals.h \
	hosts/warren/io/stdio_writer.c \
	hosts/warren/io/stdio_writer.h

noinst_LIBRARIES += libflow.a
libflow_a_CPPFLAGS = $(command_cppflags) $(flow_includes)
libflow_a_SOURCES = \
	hosts/warren/flow/abi_names.h \
	hosts/warren/flow/batch_report.c \
	hosts/warren/flow/batch_report.h \
	hosts/warren/flow/caller.c \
	hosts/warren/flow/caller.h \
	hosts/warren/flow/command.c \
	hosts/warren/flow/command.h \
	hosts/warren/flow/connector_instance.c \
	hosts/warren/flow/connector_instance.h \
	hosts/warren/flow/environment.c \
	hosts/warren/flow/environment.h \
	hosts/warren/flow/error_list.c \
	hosts/warren/flow/error_list.h \
	hosts/warren/flow/flow.c \
	hosts/warren/flow/flow.h \
	hosts/warren/flow/flow_config.c \
	hosts/warren/flow/flow_config.h \
	hosts/warren/flow/flow_file.c \
	hosts/warren/flow/flow_file.h \
	hosts/warren/flow/memory.c \
	hosts/warren/flow/memory.h \
	hosts/warren/flow/passthrough.c \
	hosts/warren/flow/passthrough.h \
	hosts/warren/flow/printer.c \
	hosts/warren/flow/printer.h \
	hosts/warren/flow/process.c \
	hosts/warren/flow/process.h \
	hosts/warren/flow/publish_batch.c \
	hosts/warren/flow/publish_batch.h \
	hosts/warren/flow/result_json.c \
	hosts/warren/flow/result_json.h \
	hosts/warren/flow/result_message.c \
	hosts/warren/flow/result_message.h \
	hosts/warren/flow/result_publisher.c \
	hosts/warren/flow/result_publisher.h \
	hosts/warren/flow/spawn.c \
	hosts/warren/flow/spawn.h \
	hosts/warren/flow/store_adapter.c \
	hosts/warren/flow/store_adapter.h \
	hosts/warren/flow/store_feeder.c \
	hosts/warren/flow/store_feeder.h \
	hosts/warren/flow/store_registration.c \
	hosts/warren/flow/store_registration.h \
	hosts/warren/flow/store_watcher.c \
	hosts/warren/flow/store_watcher.h \
	hosts/warren/flow/worker.c \
	hosts/warren/flow/worker.h \
	hosts/warren/flow/worker_answer.c \
	hosts/warren/flow/worker_answer.h

noinst_LIBRARIES += libservice.a
libservice_a_CPPFLAGS = $(command_cppflags) $(service_includes)
libservice_a_SOURCES = \
	hosts/warren/service/control_requests.c \
	hosts/warren/service/control_requests.h \
	hosts/warren/service/control_socket.c \
	hosts/warren/service/control_socket.h \
	hosts/warren/service/flow_names.c \
	hosts/warren/service/flow_names.h \
	hosts/warren/service/http.c \
	hosts/warren/service/http.h \
	hosts/warren/service/metrics.c \
	hosts/warren/service/metrics.h \
	hosts/warren/service/pause_marker.c \
	hosts/warren/service/pause_marker.h \
	hosts/warren/service/prometheus_format.c \
	hosts/warren/service/prometheus_format.h \
	hosts/warren/service/readiness.c \
	hosts/warren/service/readiness.h \
	hosts/warren/service/service.c \
	hosts/warren/service/service.h \
	hosts/warren/service/status_json.c \
	hosts/warren/service/status_json.h \
	hosts/warren/service/supervisor.c \
	hosts/warren/service/supervisor.h

noinst_LIBRARIES += libconsole.a
libconsole_a_CPPFLAGS = $(command_cppflags) $(console_includes)
libconsole_a_SOURCES = \
	hosts/warren/console/api_request.c \
	hosts/warren/console/api_request.h \
	hosts/warren/console/auth.c \
	hosts/warren/console/auth.h \
	hosts/warren/console/broker_handlers.c \
	hosts/warren/console/credential_handlers.c \
	hosts/warren/console/failure_handlers.c \
	hosts/warren/console/flow_directory.c \
	hosts/warren/console/flow_directory.h \
	hosts/warren/console/flow_handlers.c \
	hosts/warren/console/flow_json.c \
	hosts/warren/console/flow_json.h \
	hosts/warren/console/flow_owners.c \
	hosts/warren/console/flow_owners.h \
	hosts/warren/console/flow_patch.c \
	hosts/warren/console/flow_patch.h \
	hosts/warren/console/handlers.h \
	hosts/warren/console/listing.c \
	hosts/warren/console/listing.h \
	hosts/warren/console/server.c \
	hosts/warren/console/server.h \
	hosts/warren/console/unassigned_handlers.c

noinst_LIBRARIES += libconformance.a
libconformance_a_CPPFLAGS = $(command_cppflags) $(conformance_includes)
libconformance_a_SOURCES = \
	hosts/warren/conformance/check_process.c \
	hosts/warren/conformance/check_process.h \
	hosts/warren/conformance/checks.h \
	hosts/warren/conformance/dialog_checks.c \
	hosts/warren/conformance/live_checks.c \
	hosts/warren/conformance/mock_host.c \
	hosts/warren/conformance/mock_host.h \
	hosts/warren/conformance/offline_checks.c

noinst_LIBRARIES += libcli.a
libcli_a_CPPFLAGS = $(command_cppflags) $(command_includes)
libcli_a_SOURCES = \
	hosts/warren/cli/control_commands.c \
	hosts/warren/cli/credentials_command.c \
	hosts/warren/cli/failed_command.c \
	hosts/warren/cli/failed_reports.c \
	hosts/warren/cli/failed_reports.h \
	hosts/warren/cli/help.c \
	hosts/warren/cli/help.h \
	hosts/warren/cli/options.c \
	hosts/warren/cli/options.h \
	hosts/warren/cli/peek_command.c \
	hosts/warren/cli/plugins_command.c \
	hosts/warren/cli/queues_command.c \
	hosts/warren/cli/record_reader.c \
	hosts/warren/cli/record_reader.h \
	hosts/warren/cli/run_command.c \
	hosts/warren/cli/send_command.c \
	hosts/warren/cli/subcommands.c \
	hosts/warren/cli/subcommands.h \
	hosts/warren/cli/test_command.c \
	hosts/warren/cli/ui_command.c

nodist_libconsole_a_SOURCES = console-files.c
nodist_libconformance_a_SOURCES = dialog-xsd.c
command_libs = libcli.a libconformance.a libconsole.a libservice.a libflow.a libio.a libhost.a \
	$(settings_libs) $(COMMAND_LIBS) -lm

bin_PROGRAMS = warren
warren_SOURCES = hosts/warren/cli/main.c
warren_CPPFLAGS = $(libcli_a_CPPFLAGS)
warren_LDADD = $(command_libs)
endif

CLEANFILES += dialog-xsd.c
dialog-xsd.c: tools/embed-files schemas/dialog.xsd
	$(embed) schema_files $(srcdir)/schemas dialog.xsd >$@.tmp && mv $@.tmp $@
