# Each target adds the include paths of its own dependencies, which keeps them pointing one way.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include
AM_CFLAGS = -std=c23 -pthread -fPIC -fvisibility=hidden -fstack-protector-strong $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro -Wl,-z,now
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

# Then give it a table's name, a directory and files, and add >$@.tmp && mv $@.tmp $@.
embed = $(AM_V_GEN)sh $(srcdir)/tools/embed-files

pkginclude_HEADERS = include/warren/plugin.h

descriptordir = $(pkgdatadir)/ui-descriptors
dist_descriptor_DATA = ui-descriptors/connection.xml ui-descriptors/exchange.xml \
	ui-descriptors/queue.xml ui-descriptors/execution.xml
schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = schemas/dialog.xsd schemas/flow.xsd

example_files = examples/README.md examples/factory.xml examples/home.xml examples/host.c \
	examples/host.py examples/irrigation.xml examples/mqtt-to-sql examples/orders.xml \
	examples/switch-valve examples/ticker.c examples/weather.xml examples/worker.py
# Not the whole directory, which in a build tree also has objects.
tool_files = tools/broker.py tools/demo.py tools/embed-files tools/install-packages \
	tools/package.json tools/postgres.py tools/proxy.py
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md dev docs $(example_files) \
	$(tool_files) setup.cfg .clang-format .clang-tidy .gitignore eslint.config.cjs tsconfig.json

noinst_PROGRAMS = examples/host
examples_host_SOURCES = examples/host.c

noinst_LIBRARIES =
CLEANFILES =

include lib/base/local.mk
include lib/settings/local.mk
include lib/host/local.mk
include plugin/runtime/local.mk
include plugin/scheduler/local.mk
include plugin/rabbitmq/local.mk
include plugin/sql/local.mk
include plugin/http/local.mk
include hosts/warren/local.mk
include web/local.mk
include hosts/node-red/local.mk
include bench/local.mk
include tests/local.mk
include packaging/local.mk
