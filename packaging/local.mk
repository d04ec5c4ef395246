# ---- What is installed beside the programs ----

EXTRA_DIST += packaging/completion.bash packaging/warren.pc.in packaging/warren.service.in \
	packaging/warren@.service.in
CLEANFILES += warren.pc warren.service warren@.service warren.1 completions/warren

# Only make knows the directories in full: configure leaves ${prefix} in them.
substitute = $(AM_V_GEN)sed -e 's|@prefix[@]|$(prefix)|g' -e 's|@bindir[@]|$(bindir)|g' \
	-e 's|@includedir[@]|$(includedir)|g' -e 's|@pkglibdir[@]|$(pkglibdir)|g' \
	-e 's|@pkgdatadir[@]|$(pkgdatadir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' \
	-e 's|@VERSION[@]|$(VERSION)|g' $(srcdir)/packaging/$@.in >$@.tmp && mv $@.tmp $@

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = warren.pc
warren.pc: packaging/warren.pc.in Makefile
	$(substitute)

if COMMAND
# systemd looks in lib, whatever libdir is.
systemdunitdir = $(prefix)/lib/systemd/system
systemdunit_DATA = warren.service warren@.service
warren.service: packaging/warren.service.in Makefile
	$(substitute)
warren@.service: packaging/warren@.service.in Makefile
	$(substitute)
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = packaging/warren.conf

# These targets run programs from this build, so a cross build omits them.
if NATIVE
noinst_PROGRAMS += warren-reference
warren_reference_SOURCES = \
	tools/docgen/bash.c \
	tools/docgen/formats.h \
	tools/docgen/main.c \
	tools/docgen/man.c \
	tools/docgen/markdown.c \
	tools/docgen/plugin_schema.c \
	tools/docgen/plugin_schema.h
warren_reference_CPPFLAGS = $(warren_CPPFLAGS)
warren_reference_LDADD = $(warren_LDADD)

nodist_man1_MANS = warren.1
warren.1: warren-reference rabbitmq.so
	$(AM_V_GEN)./warren-reference man ./rabbitmq.so >$@.tmp && mv $@.tmp $@

bashcompletiondir = $(datadir)/bash-completion/completions
bashcompletion_DATA = completions/warren
completions/warren: packaging/completion.bash warren-reference rabbitmq.so
	$(AM_V_GEN)$(MKDIR_P) completions && { cat $(srcdir)/packaging/completion.bash && \
		./warren-reference bash ./rabbitmq.so; } >$@.tmp && mv $@.tmp $@

settings-page: warren-reference rabbitmq.so sql.so http.so
	./warren-reference markdown ./rabbitmq.so ./sql.so ./http.so >$@.tmp
	mv $@.tmp $(srcdir)/docs/settings.md
endif
endif

.PHONY: settings-page

# Installs whole directories, so that a new page needs no entry here.
install-data-local:
	cd $(srcdir) && find CHANGELOG.md README.md LICENSE docs $(example_files) -type f | while read -r file; do \
		$(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname "$$file")" && \
		if test -x "$$file"; then install='$(INSTALL_SCRIPT)'; else install='$(INSTALL_DATA)'; fi && \
		$$install "$$file" "$(DESTDIR)$(docdir)/$$file" || exit; \
	done

uninstall-local:
	cd $(srcdir) && find CHANGELOG.md README.md LICENSE docs $(example_files) -type f | while read -r file; do \
		rm -f "$(DESTDIR)$(docdir)/$$file"; \
	done

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
