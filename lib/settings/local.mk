# ---- Descriptors, settings and variables ----

noinst_LIBRARIES += libsettings.a
settings_includes = -iquote $(srcdir)/lib/settings $(base_includes)
libsettings_a_CPPFLAGS = $(AM_CPPFLAGS) $(settings_includes) $(XML_CFLAGS) $(JSON_CFLAGS)
libsettings_a_SOURCES = \
	lib/settings/descriptor.c \
	lib/settings/descriptor.h \
	lib/settings/json_field.c \
	lib/settings/json_field.h \
	lib/settings/plain_json.c \
	lib/settings/plain_json.h \
	lib/settings/setting_syntax.c \
	lib/settings/setting_syntax.h \
	lib/settings/setting_value.c \
	lib/settings/setting_value.h \
	lib/settings/settings.c \
	lib/settings/settings.h \
	lib/settings/template.c \
	lib/settings/template.h \
	lib/settings/variables.c \
	lib/settings/variables.h \
	lib/settings/xml_field.c \
	lib/settings/xml_field.h
settings_libs = libsettings.a libbase.a $(XML_LIBS) $(JSON_LIBS)
