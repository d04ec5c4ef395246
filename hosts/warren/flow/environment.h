/* The process environment: settings read it, and commands inherit it without its secrets. */
#pragma once

#include "host_error.h"
#include "setting_syntax.h"

/* setting_expand_text() and setting_parse_entry() with the process's variables. Both register the
 * values of a secret `field`, which environment_create_for_commands() then omits. */
char *environment_expand(const char *text, const struct setting_definition *field, GError **error);
bool environment_parse_entry(const char *text, const struct setting_definition *field,
                             bool is_from_file, struct arena *arena, warren_value *value,
                             GError **error);

bool setting_is_secret(const struct setting_definition *field, const char *text);
/* Returns the secret part of `text`: all of it, none of it, or a URI's password. */
warren_bytes find_secret_part(const struct setting_definition *field, const char *text);
/* Clears the registered secrets. Call it before loading a flow if unsaved edits have been parsed:
 * a partly typed password could equal the value of any variable. */
void environment_clear_secrets(void);

/* Returns the variables common to all runs of a command. It omits the names that
 * environment_create_for_run() derives from the message properties of `input`. */
GPtrArray *environment_create_for_commands(const struct descriptor *input, const char *flow);
/* Returns the variables that describe `run`. `report_path` is a batch's $WARREN_FAILED. */
GPtrArray *environment_create_for_run(const warren_run *run, const char *report_path);

void wipe_and_free(char *secret);
