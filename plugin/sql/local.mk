# ---- sql.so ----

sql_descriptors = ui-descriptors/sql/database.xml ui-descriptors/sql/rows.xml
EXTRA_DIST += examples/mqtt-to-sql

if SQL
sqldescriptordir = $(descriptordir)/sql
dist_sqldescriptor_DATA = $(sql_descriptors)

pluginexec_PROGRAMS += sql.so
sql_so_CPPFLAGS = $(AM_CPPFLAGS) $(runtime_includes) $(SQL_CFLAGS) $(XML_CFLAGS)
sql_so_SOURCES = \
	plugin/sql/batch.c \
	plugin/sql/batch.h \
	plugin/sql/config.c \
	plugin/sql/config.h \
	plugin/sql/connect.c \
	plugin/sql/connect.h \
	plugin/sql/connection_test.c \
	plugin/sql/connection_test.h \
	plugin/sql/database.c \
	plugin/sql/database.h \
	plugin/sql/entry.c \
	plugin/sql/error_class.c \
	plugin/sql/error_class.h \
	plugin/sql/execute.c \
	plugin/sql/execute.h \
	plugin/sql/output.c \
	plugin/sql/output.h \
	plugin/sql/parameter_type.c \
	plugin/sql/parameter_type.h \
	plugin/sql/row.c \
	plugin/sql/row.h \
	plugin/sql/statement.c \
	plugin/sql/statement.h \
	plugin/sql/writer.c \
	plugin/sql/writer.h
nodist_sql_so_SOURCES = sql-dialogs.c
sql_so_LDFLAGS = $(plugin_ldflags)
sql_so_LDADD = $(runtime_libs) $(SQL_LIBS)
endif

CLEANFILES += sql-dialogs.c
sql-dialogs.c: tools/embed-files $(sql_descriptors)
	$(embed) dialog_files $(srcdir) $(sql_descriptors) >$@.tmp && mv $@.tmp $@
