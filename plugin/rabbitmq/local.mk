# ---- rabbitmq.so. Each layer sees the headers of those above it in this file. ----

rabbitmq_cflags = $(RABBITMQ_CFLAGS) $(XML_CFLAGS) $(JSON_CFLAGS)

noinst_LIBRARIES += librabbitmq_config.a
rabbitmq_config_includes = -iquote $(srcdir)/plugin/rabbitmq/config $(scheduler_includes)
librabbitmq_config_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_config_includes) $(rabbitmq_cflags)
librabbitmq_config_a_SOURCES = \
	plugin/rabbitmq/config/config.c \
	plugin/rabbitmq/config/config.h \
	plugin/rabbitmq/config/connection_config.c \
	plugin/rabbitmq/config/connection_config.h \
	plugin/rabbitmq/config/queue_names.c \
	plugin/rabbitmq/config/queue_names.h \
	plugin/rabbitmq/config/url.c \
	plugin/rabbitmq/config/url.h

noinst_LIBRARIES += librabbitmq_amqp.a
rabbitmq_amqp_includes = -iquote $(srcdir)/plugin/rabbitmq/amqp $(rabbitmq_config_includes)
librabbitmq_amqp_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_amqp_includes) $(rabbitmq_cflags)
librabbitmq_amqp_a_SOURCES = \
	plugin/rabbitmq/amqp/ack_window.c \
	plugin/rabbitmq/amqp/ack_window.h \
	plugin/rabbitmq/amqp/broker_error.c \
	plugin/rabbitmq/amqp/broker_error.h \
	plugin/rabbitmq/amqp/codec.h \
	plugin/rabbitmq/amqp/connection.c \
	plugin/rabbitmq/amqp/connection.h \
	plugin/rabbitmq/amqp/delivery.c \
	plugin/rabbitmq/amqp/delivery.h \
	plugin/rabbitmq/amqp/frames.c \
	plugin/rabbitmq/amqp/frames.h \
	plugin/rabbitmq/amqp/handshake.c \
	plugin/rabbitmq/amqp/handshake.h \
	plugin/rabbitmq/amqp/login.c \
	plugin/rabbitmq/amqp/login.h \
	plugin/rabbitmq/amqp/permissions.c \
	plugin/rabbitmq/amqp/permissions.h \
	plugin/rabbitmq/amqp/properties.c \
	plugin/rabbitmq/amqp/properties.h \
	plugin/rabbitmq/amqp/reconnector.c \
	plugin/rabbitmq/amqp/reconnector.h \
	plugin/rabbitmq/amqp/steps.c \
	plugin/rabbitmq/amqp/steps.h \
	plugin/rabbitmq/amqp/table.c \
	plugin/rabbitmq/amqp/table.h \
	plugin/rabbitmq/amqp/tls.c \
	plugin/rabbitmq/amqp/tls.h \
	plugin/rabbitmq/amqp/token_renewer.c \
	plugin/rabbitmq/amqp/token_renewer.h \
	plugin/rabbitmq/amqp/transport.c \
	plugin/rabbitmq/amqp/transport.h

noinst_LIBRARIES += librabbitmq_topology.a
rabbitmq_topology_includes = -iquote $(srcdir)/plugin/rabbitmq/topology $(rabbitmq_amqp_includes)
librabbitmq_topology_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_topology_includes) $(rabbitmq_cflags)
librabbitmq_topology_a_SOURCES = \
	plugin/rabbitmq/topology/bindings.c \
	plugin/rabbitmq/topology/bindings.h \
	plugin/rabbitmq/topology/delivery_limit.c \
	plugin/rabbitmq/topology/exchange.c \
	plugin/rabbitmq/topology/exchange.h \
	plugin/rabbitmq/topology/queue.c \
	plugin/rabbitmq/topology/queue.h \
	plugin/rabbitmq/topology/queue_flag.c \
	plugin/rabbitmq/topology/queue_flag.h \
	plugin/rabbitmq/topology/topology.c \
	plugin/rabbitmq/topology/topology.h \
	plugin/rabbitmq/topology/topology_check.c \
	plugin/rabbitmq/topology/topology_check.h \
	plugin/rabbitmq/topology/topology_config.c \
	plugin/rabbitmq/topology/topology_config.h

noinst_LIBRARIES += librabbitmq_management.a
rabbitmq_management_includes = -iquote $(srcdir)/plugin/rabbitmq/management \
	$(rabbitmq_topology_includes)
librabbitmq_management_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_management_includes) \
	$(rabbitmq_cflags)
librabbitmq_management_a_SOURCES = \
	plugin/rabbitmq/management/management_api.c \
	plugin/rabbitmq/management/management_api.h \
	plugin/rabbitmq/management/policy.c \
	plugin/rabbitmq/management/policy.h

noinst_LIBRARIES += librabbitmq_output.a
rabbitmq_output_includes = -iquote $(srcdir)/plugin/rabbitmq/output $(rabbitmq_topology_includes)
librabbitmq_output_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_output_includes) $(rabbitmq_cflags)
librabbitmq_output_a_SOURCES = \
	plugin/rabbitmq/output/confirm_tracker.c \
	plugin/rabbitmq/output/confirm_tracker.h \
	plugin/rabbitmq/output/outgoing_message.c \
	plugin/rabbitmq/output/outgoing_message.h \
	plugin/rabbitmq/output/output.c \
	plugin/rabbitmq/output/output.h \
	plugin/rabbitmq/output/output_config.c \
	plugin/rabbitmq/output/output_config.h \
	plugin/rabbitmq/output/publish_builder.c \
	plugin/rabbitmq/output/publish_builder.h \
	plugin/rabbitmq/output/publisher.c \
	plugin/rabbitmq/output/publisher.h \
	plugin/rabbitmq/output/rpc_tracker.c \
	plugin/rabbitmq/output/rpc_tracker.h

noinst_LIBRARIES += librabbitmq_parking.a
rabbitmq_parking_includes = -iquote $(srcdir)/plugin/rabbitmq/parking $(rabbitmq_output_includes)
librabbitmq_parking_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_parking_includes) $(rabbitmq_cflags)
librabbitmq_parking_a_SOURCES = \
	plugin/rabbitmq/parking/browser.c \
	plugin/rabbitmq/parking/browser.h \
	plugin/rabbitmq/parking/browser_fetch.c \
	plugin/rabbitmq/parking/copy_publisher.c \
	plugin/rabbitmq/parking/copy_publisher.h \
	plugin/rabbitmq/parking/parked_format.c \
	plugin/rabbitmq/parking/parked_format.h \
	plugin/rabbitmq/parking/parking_monitor.c \
	plugin/rabbitmq/parking/parking_monitor.h \
	plugin/rabbitmq/parking/parking_queue.c \
	plugin/rabbitmq/parking/parking_queue.h \
	plugin/rabbitmq/parking/parking_upgrade.c \
	plugin/rabbitmq/parking/parking_upgrade.h

noinst_LIBRARIES += librabbitmq_input.a
rabbitmq_input_includes = -iquote $(srcdir)/plugin/rabbitmq/input \
	-iquote $(srcdir)/plugin/rabbitmq/management $(rabbitmq_parking_includes)
librabbitmq_input_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_input_includes) $(rabbitmq_cflags)
librabbitmq_input_a_SOURCES = \
	plugin/rabbitmq/input/ack_batcher.c \
	plugin/rabbitmq/input/ack_batcher.h \
	plugin/rabbitmq/input/activity_reporter.c \
	plugin/rabbitmq/input/activity_reporter.h \
	plugin/rabbitmq/input/attempt_cache.c \
	plugin/rabbitmq/input/attempt_cache.h \
	plugin/rabbitmq/input/consumer.c \
	plugin/rabbitmq/input/consumer.h \
	plugin/rabbitmq/input/delivery_tracker.c \
	plugin/rabbitmq/input/delivery_tracker.h \
	plugin/rabbitmq/input/input.c \
	plugin/rabbitmq/input/input.h \
	plugin/rabbitmq/input/input_config.c \
	plugin/rabbitmq/input/input_config.h \
	plugin/rabbitmq/input/input_thread.c \
	plugin/rabbitmq/input/input_thread.h \
	plugin/rabbitmq/input/parking.c \
	plugin/rabbitmq/input/parking.h \
	plugin/rabbitmq/input/prefetch_controller.c \
	plugin/rabbitmq/input/prefetch_controller.h \
	plugin/rabbitmq/input/refresher.c \
	plugin/rabbitmq/input/refresher.h \
	plugin/rabbitmq/input/reorder_buffer.c \
	plugin/rabbitmq/input/reorder_buffer.h \
	plugin/rabbitmq/input/reply_publisher.c \
	plugin/rabbitmq/input/reply_publisher.h \
	plugin/rabbitmq/input/stream.c \
	plugin/rabbitmq/input/stream.h \
	plugin/rabbitmq/input/stream_probe.c \
	plugin/rabbitmq/input/stream_probe.h

noinst_LIBRARIES += librabbitmq_admin.a
rabbitmq_admin_includes = -iquote $(srcdir)/plugin/rabbitmq/admin $(rabbitmq_input_includes)
librabbitmq_admin_a_CPPFLAGS = $(AM_CPPFLAGS) $(rabbitmq_admin_includes) $(rabbitmq_cflags)
librabbitmq_admin_a_SOURCES = \
	plugin/rabbitmq/admin/admin.h \
	plugin/rabbitmq/admin/blocking_operation.c \
	plugin/rabbitmq/admin/blocking_operation.h \
	plugin/rabbitmq/admin/browse.c \
	plugin/rabbitmq/admin/catalog.c \
	plugin/rabbitmq/admin/catalog.h \
	plugin/rabbitmq/admin/connection_test.c \
	plugin/rabbitmq/admin/heartbeat_sender.c \
	plugin/rabbitmq/admin/heartbeat_sender.h \
	plugin/rabbitmq/admin/identity.c \
	plugin/rabbitmq/admin/identity.h \
	plugin/rabbitmq/admin/policy_report.c \
	plugin/rabbitmq/admin/policy_report.h \
	plugin/rabbitmq/admin/restorer.c \
	plugin/rabbitmq/admin/restorer.h \
	plugin/rabbitmq/admin/role_config.h

nodist_librabbitmq_config_a_SOURCES = rabbitmq-dialogs.c
CLEANFILES += rabbitmq-dialogs.c
rabbitmq-dialogs.c: tools/embed-files $(dist_descriptor_DATA)
	$(embed) dialog_files $(srcdir) $(dist_descriptor_DATA) >$@.tmp && mv $@.tmp $@

# librabbitmq_amqp.a is repeated because it defines step_get_name, which libruntime.a calls.
rabbitmq_libs = librabbitmq_admin.a librabbitmq_input.a librabbitmq_parking.a \
	librabbitmq_output.a librabbitmq_management.a librabbitmq_topology.a librabbitmq_amqp.a \
	librabbitmq_config.a \
	libscheduler.a $(runtime_libs) librabbitmq_amqp.a $(RABBITMQ_LIBS)

pluginexec_PROGRAMS = rabbitmq.so
rabbitmq_so_SOURCES = plugin/rabbitmq/entry.c
rabbitmq_so_CPPFLAGS = $(librabbitmq_admin_a_CPPFLAGS)
rabbitmq_so_LDFLAGS = $(plugin_ldflags)
rabbitmq_so_LDADD = $(rabbitmq_libs)
