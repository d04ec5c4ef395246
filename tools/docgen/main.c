/* warren-reference man|bash|markdown PLUGIN.so...: a build tool that is not installed. */
#include "formats.h"
#include "log.h"

static int print_document(const char *format, const struct plugin_schema *schemas, size_t count)
{
    if (strcmp(format, "man") == 0)
        print_man_page(schemas);
    else if (strcmp(format, "bash") == 0)
        print_bash_completion(schemas);
    else if (strcmp(format, "markdown") == 0)
        print_settings_page(schemas, count);
    else
        return log_usage_error("\"%s\" is not one of man, bash, markdown", format);
    return finish_output(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return log_usage_error("usage: warren-reference man|bash|markdown PLUGIN.so...");
    size_t count = (size_t)argc - 2;
    g_autofree struct plugin_schema *schemas = g_new0(struct plugin_schema, count);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < count && !status; i++)
        status = plugin_schema_load(&schemas[i], argv[i + 2]);
    if (!status)
        status = print_document(argv[1], schemas, count);
    for (size_t i = 0; i < count; i++)
        plugin_schema_release(&schemas[i]);
    return status;
}
