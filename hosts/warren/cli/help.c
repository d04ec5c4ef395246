#include "help.h"

#include <stdio.h>

enum { HELP_COLUMN = 32, LINE_WIDTH = 99 };

static void print_wrapped(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit_set(text, " \n", -1);
    int column = indent;
    for (char **word = words; *word; word++) {
        if (column > indent && column + 1 + (int)strlen(*word) > LINE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        if (**word)
            column += printf("%s%s", column > indent ? " " : "", *word);
    }
    putchar('\n');
}

static void print_option(const char *flag, const char *argument, const char *help)
{
    int column = printf("  --%s%s%s", flag, argument ? " " : "", argument ? argument : "");
    if (column > HELP_COLUMN - 2)
        printf("\n%*s", HELP_COLUMN, "");
    else
        printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(help, HELP_COLUMN);
}

static void append_conditions(GString *text, const struct condition *condition)
{
    for (; condition; condition = condition->next) {
        g_autoptr(GString) values =
            g_string_new(condition->patterns ? condition->patterns : "given");
        g_string_replace(values, " ", ", ", 0);
        g_string_append_printf(text, "%s is %s%s%s", condition->field,
                               condition->negated ? "not " : "", values->str,
                               condition->next ? " and " : "");
    }
}

char *help_format_setting(const struct setting_definition *field)
{
    GString *text = g_string_new(field->help);
    const char *default_value = setting_get_unconditional_default(field);
    for (const struct listed_value *choice = field->choices;
         choice && field->type == SETTING_CHOICE; choice = choice->next)
        g_string_append_printf(text, "%s%s%s", choice == field->choices ? " One of " : ", ",
                               choice->value, choice->next || field->other_choices ? "" : ".");
    if (field->other_choices)
        g_string_append_printf(text, ", %s.", field->other_choices);
    if (field->min && field->max)
        g_string_append_printf(text, " From %s to %s.", field->min, field->max);
    else if (field->min || field->max)
        g_string_append_printf(text, " At %s %s.", field->min ? "least" : "most",
                               field->min ? field->min : field->max);
    if (default_value)
        g_string_append_printf(text, " Default: %s", default_value);
    for (const struct listed_value *conditional = field->defaults; conditional;
         conditional = conditional->next)
        if (conditional->when &&
            strcmp(conditional->value, default_value ? default_value : "") != 0) {
            g_string_append_printf(text, "; %s if ", conditional->value);
            append_conditions(text, conditional->when);
        }
    g_string_append(text, default_value ? "." : "");
    if (field->visible_when) {
        append_conditions(g_string_append(text, " Only if "), field->visible_when);
        g_string_append_c(text, '.');
    }
    if (field->required && !default_value) {
        append_conditions(
            g_string_append(text, field->required_when ? " Required if " : " Required"),
            field->required_when);
        g_string_append_c(text, '.');
    }
    g_string_append(text, field->repeat ? " May be repeated." : "");
    g_string_append(text, field->variables ? " Takes variables." : "");
    return g_string_free(text, false);
}

const char *help_get_placeholder(const struct setting_definition *field)
{
    static const char *const arguments[] = {
        [SETTING_TEXT] = "TEXT",       [SETTING_BOOLEAN] = nullptr,
        [SETTING_INTEGER] = "N",       [SETTING_DURATION] = "TIME",
        [SETTING_CHOICE] = "WORD",     [SETTING_FILE] = "FILE",
        [SETTING_CREDENTIAL] = "NAME", [SETTING_TABLE] = "KEY=TEXT|KEY:=JSON"};
    return arguments[field->type];
}

char *help_format_flag(const struct setting_definition *field)
{
    return field->type == SETTING_BOOLEAN ? g_strdup_printf("%s, --no-%s", field->name, field->name)
                                          : g_strdup(field->name);
}

void help_print(const struct subcommand *subcommand, const struct descriptor *settings)
{
    printf("Usage: warren %s %s\n\n", subcommand->name, subcommand->synopsis);
    print_wrapped(subcommand->summary, 0);
    if (subcommand->options)
        puts("\nOptions:");
    for (const struct option_spec *option = subcommand->options; option && option->name; option++)
        print_option(option->name, option->argument, option->help);

    const char *dialog = nullptr;
    for (const struct setting_definition *field = settings ? settings->fields : nullptr; field;
         field = field->next) {
        if (field->dialog != dialog)
            printf("\n%s:\n", field->dialog);
        dialog = field->dialog;
        g_autofree char *flag = help_format_flag(field), *text = help_format_setting(field);
        print_option(flag, help_get_placeholder(field), text);
    }
}
