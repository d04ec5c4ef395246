/* Generates the shell function that defines the tables for packaging/completion.bash. */
#include <stdio.h>

#include "formats.h"
#include "subcommands.h"

/* Prints the lower-case words of `synopsis`, except flags and the placeholder "settings". */
static void print_verbs(const char *synopsis)
{
    g_auto(GStrv) words = g_strsplit_set(synopsis, " []|", -1);
    for (char **word = words; *word; word++)
        if (g_ascii_islower(**word) && strcmp(*word, "settings") != 0)
            printf(" %s", *word);
}

static void print_option(const struct option_spec *option)
{
    printf("            [--%s]='%s'\n", option->name,
           !option->argument                       ? "switch"
           : strcmp(option->argument, "FILE") == 0 ? "file"
                                                   : "words");
}

static void print_flags(const struct descriptor *descriptor)
{
    for (const struct setting_definition *field = descriptor->fields; field; field = field->next) {
        printf("            [--%s]='", field->name);
        if (field->type == SETTING_BOOLEAN)
            printf("switch' [--no-%s]='switch", field->name);
        else
            fputs(field->type == SETTING_FILE ? "file" : "words", stdout);
        for (const struct listed_value *choice = field->choices; choice; choice = choice->next)
            printf(" %s", choice->value);
        puts("'");
    }
}

void print_bash_completion(const struct plugin_schema *schema)
{
    fputs("\n_warren_tables() {\n    commands='--help --version", stdout);
    for (const struct subcommand *const *entry = subcommands; *entry; entry++)
        printf(" %s", (*entry)->name);
    puts("'\n    case $1 in");
    for (const struct subcommand *const *entry = subcommands; *entry; entry++) {
        printf("    %s)\n        verbs='", (*entry)->name);
        print_verbs((*entry)->synopsis);
        puts("'\n        flags=(\n            [--help]='switch'");
        for (const struct option_spec *option = (*entry)->options; option && option->name; option++)
            print_option(option);
        if ((*entry)->roles & WARREN_INPUT)
            print_flags(&schema->input);
        if ((*entry)->roles & WARREN_OUTPUT)
            print_flags(&schema->output);
        puts("        )\n        ;;");
    }
    puts("    esac\n}");
}
