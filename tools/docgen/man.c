/* Generates the warren(1) man page in roff. */
#include <stdio.h>

#include "formats.h"
#include "help.h"
#include "subcommands.h"

/* Prints one line, escaped so that roff treats all of it as text. */
static G_GNUC_PRINTF(1, 2) void print_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GString) text = g_string_new(nullptr);
    g_string_vprintf(text, format, arguments);
    va_end(arguments);
    g_string_replace(text, "\\", "\\e", 0);
    g_string_replace(text, "-", "\\-", 0);
    g_string_replace(text, "\n", " ", 0);
    printf("\\&%s\n", text->str);
}

static void print_item(const char *dashes, const char *term, const char *argument, const char *text)
{
    puts(".TP\n.B");
    print_text("%s%s%s%s", dashes, term, argument ? " " : "", argument ? argument : "");
    print_text("%s", text);
}

static void print_subcommand(const struct subcommand *subcommand)
{
    printf(".SS warren %s\n", subcommand->name);
    print_text("%s", subcommand->summary);
    for (const struct option_spec *option = subcommand->options; option && option->name; option++)
        print_item("--", option->name, option->argument, option->help);
}

static void print_setting(const struct setting_definition *field, bool is_first_in_dialog)
{
    if (is_first_in_dialog)
        printf(".SS %s\n", field->dialog);
    g_autofree char *flag = help_format_flag(field), *help = help_format_setting(field);
    g_autofree char *text = g_strconcat(get_role_prefix(field), help, nullptr);
    print_item("--", flag, help_get_placeholder(field), text);
}

static void print_environment(void)
{
    puts(".SH ENVIRONMENT");
    print_item("", "WARREN_HOME", nullptr, "The state directory. Default: $XDG_STATE_HOME/warren.");
    print_item(
        "", "WARREN_KEY_FILE", nullptr,
        "The key of the Credentials Manager. Default: credentials.key in the state directory.");
    print_item("", "WARREN_SECRETS", nullptr, "A directory of credentials. Default: /run/secrets.");
    print_item("", "WARREN_PLUGIN_PATH", nullptr,
               "Directories to search for plugins first, separated by colons.");
}

void print_man_page(const struct plugin_schema *schema)
{
    puts(".TH WARREN 1 \"\" \"warren " PACKAGE_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nwarren \\- " PURPOSE "\n.SH SYNOPSIS");
    for (const struct subcommand *const *entry = subcommands; *entry; entry++) {
        printf(".B warren %s\n", (*entry)->name);
        print_text("%s", (*entry)->synopsis);
        puts(".br");
    }
    puts(".SH COMMANDS");
    for (const struct subcommand *const *entry = subcommands; *entry; entry++)
        print_subcommand(*entry);

    puts(".SH SETTINGS");
    print_text("In a flow file, each is an element of the same name in <input> or <output>.");
    plugin_schema_visit_settings(schema, print_setting);
    print_environment();
    puts(".SH EXIT STATUS\n" EXIT_STATUSES "\n.SH SEE ALSO");
    print_text("The manual, which is installed in share/doc/warren.");
}
