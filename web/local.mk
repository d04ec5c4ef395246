# ---- The pages of the console, which it serves under these paths ----

console_files = \
	hosts/warren/console/web/api.js \
	hosts/warren/console/web/card.js \
	hosts/warren/console/web/chart.js \
	hosts/warren/console/web/console.css \
	hosts/warren/console/web/connector_editor.js \
	hosts/warren/console/web/credentials.js \
	hosts/warren/console/web/editor.js \
	hosts/warren/console/web/failure_detail.js \
	hosts/warren/console/web/failure_list.js \
	hosts/warren/console/web/flow.js \
	hosts/warren/console/web/flow_diagram.js \
	hosts/warren/console/web/flows.js \
	hosts/warren/console/web/icon.svg \
	hosts/warren/console/web/index.html \
	hosts/warren/console/web/main.js \
	hosts/warren/console/web/message.js \
	hosts/warren/console/web/queue_manager.js \
	hosts/warren/console/web/status_poller.js \
	hosts/warren/console/web/test_dialogs.js \
	hosts/warren/console/web/unassigned.js \
	hosts/warren/console/web/widgets.js \
	web/form/connection_test.js \
	web/form/controls.js \
	web/form/descriptor.js \
	web/form/dom.js \
	web/form/field.js \
	web/form/form.css \
	web/form/form.js \
	web/form/rows.js \
	web/form/tabs.js \
	web/form/text_box.js
EXTRA_DIST += $(console_files)

CLEANFILES += console-files.c
console-files.c: tools/embed-files $(console_files)
	$(embed) console_files $(srcdir) $(console_files) >$@.tmp && mv $@.tmp $@
