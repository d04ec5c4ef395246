#include "options.h"

#include <getopt.h>

#include "environment.h"
#include "help.h"
#include "name_suggestion.h"
#include "parse.h"
#include "plugin_loader.h"

enum { KEEP_PARSING = -1, KNOWN_OPTION = 256, ARGUMENT = 1 };

/* What an element of `parser.options` maps to. */
struct option_binding {
    const struct setting_definition *definition; /* null for a subcommand's own option */
    bool negated;
};

struct parser {
    const struct subcommand *subcommand;
    struct connector_instance *input, *output; /* one of them receives the settings */
    GArray *options, *bindings;
    GPtrArray *flags; /* name, value, name, value... */
    GStringChunk *names;
    bool needs_output;
};

static void parser_release(struct parser *parser)
{
    connector_instance_free(parser->input);
    connector_instance_free(parser->output);
    g_array_unref(parser->options);
    g_array_unref(parser->bindings);
    g_ptr_array_unref(parser->flags);
    g_string_chunk_free(parser->names);
}

static void add_option(struct parser *parser, const char *name, int argument,
                       struct option_binding binding)
{
    struct option option = {.name = g_string_chunk_insert(parser->names, name),
                            .has_arg = argument,
                            .val = KNOWN_OPTION};
    g_array_append_val(parser->options, option);
    g_array_append_val(parser->bindings, binding);
}

static void add_setting(struct parser *parser, const struct setting_definition *definition)
{
    bool is_switch = definition->type == SETTING_BOOLEAN;
    g_autofree char *negation = g_strconcat("no-", definition->name, nullptr);
    add_option(parser, definition->name, is_switch ? optional_argument : required_argument,
               (struct option_binding){.definition = definition});
    if (is_switch)
        add_option(parser, negation, no_argument,
                   (struct option_binding){.definition = definition, .negated = true});
}

/* Registers the flags of both roles, so that the plugin can report a setting of the wrong role. */
static bool register_options(struct parser *parser)
{
    add_option(parser, "help", no_argument, (struct option_binding){});
    for (const struct option_spec *spec = parser->subcommand->options; spec && spec->name; spec++)
        add_option(parser, spec->name, spec->argument ? required_argument : no_argument,
                   (struct option_binding){});
    if (!parser->subcommand->roles)
        return true;
    parser->input = connector_instance_new(DEFAULT_PLUGIN, WARREN_INPUT, nullptr, nullptr);
    if (!parser->input)
        return false;
    parser->output = connector_instance_new(DEFAULT_PLUGIN, WARREN_OUTPUT, nullptr, nullptr);
    if (!parser->output)
        return false;
    for (const struct setting_definition *definition = parser->input->descriptor.fields; definition;
         definition = definition->next)
        add_setting(parser, definition);
    for (const struct setting_definition *definition = parser->output->descriptor.fields;
         definition; definition = definition->next)
        if (!descriptor_find_setting(&parser->input->descriptor, definition->name))
            add_setting(parser, definition);
    return true;
}

/* Never logs the option's value, which may be a secret. */
static int reject_option(const struct parser *parser, const char *argument_text)
{
    g_autofree char *typed =
        g_strndup(argument_text, argument_text[1] == '-' ? strcspn(argument_text, "=") : 2);
    struct name_suggestion suggestion = {.typed = argument_text + strspn(argument_text, "-")};
    g_autofree char *name = g_strndup(suggestion.typed, strcspn(suggestion.typed, "="));
    suggestion.typed = name;
    for (guint i = 0; i < parser->options->len; i++)
        name_suggestion_consider(&suggestion,
                                 g_array_index(parser->options, struct option, i).name);
    if (suggestion.best && argument_text[1] == '-' && strcmp(suggestion.best, name) == 0)
        return log_usage_error("%s %s", typed,
                               strchr(argument_text, '=') ? "takes no value" : "needs a value");
    if (suggestion.best)
        return log_usage_error("%s: no such option; did you mean --%s?", typed, suggestion.best);
    return log_usage_error("%s: no such option; see warren %s --help", typed,
                           parser->subcommand->name);
}

static int apply_option(struct parser *parser, struct invocation *invocation,
                        const char *argument_text, int index)
{
    const char *name = g_array_index(parser->options, struct option, index).name;
    struct option_binding binding = g_array_index(parser->bindings, struct option_binding, index);
    /* getopt accepts abbreviations, which a new setting could make ambiguous. */
    if (strcspn(argument_text + 2, "=") != strlen(name))
        return reject_option(parser, argument_text);
    if (!binding.definition) {
        bool is_new =
            g_hash_table_insert(invocation->options, g_strdup(name), optarg ? optarg : "");
        return is_new ? KEEP_PARSING : log_usage_error("--%s is given twice", name);
    }
    g_ptr_array_add(parser->flags, g_strdup(binding.definition->name));
    g_ptr_array_add(parser->flags, g_strdup(optarg ? optarg : binding.negated ? "false" : "true"));
    if (optarg && setting_is_secret(binding.definition, optarg))
        memset(optarg, '*', strlen(optarg));
    parser->needs_output |=
        !descriptor_find_setting(&parser->input->descriptor, binding.definition->name);
    return KEEP_PARSING;
}

static int parse_arguments(struct parser *parser, struct invocation *invocation, int argc,
                           char **argv)
{
    int status = KEEP_PARSING, index = 0;
    const char *argument_text = nullptr;
    while (status == KEEP_PARSING) {
        argument_text = argv[optind];
        int found =
            getopt_long(argc, argv, "-:h", (struct option *)(void *)parser->options->data, &index);
        if (found == -1)
            break;
        if (found == ARGUMENT)
            g_ptr_array_add(invocation->arguments, optarg);
        else if (found == 'h')
            g_hash_table_insert(invocation->options, g_strdup("help"), "");
        else
            status = found == KNOWN_OPTION ? apply_option(parser, invocation, argument_text, index)
                                           : reject_option(parser, argument_text);
    }
    if (status == KEEP_PARSING && argument_text && parser->subcommand->takes_command)
        invocation->command = argv + optind;
    else
        for (int i = optind; i < argc; i++)
            g_ptr_array_add(invocation->arguments, argv[i]);
    return status;
}

static struct connector_instance *take_instance(struct parser *parser,
                                                const struct invocation *invocation)
{
    uint32_t roles = parser->subcommand->roles;
    bool output =
        roles == WARREN_OUTPUT ||
        (roles & WARREN_OUTPUT && (parser->needs_output || option_get_text(invocation, "output")));
    return output ? g_steal_pointer(&parser->output) : g_steal_pointer(&parser->input);
}

int subcommand_invoke(const struct subcommand *subcommand, int argc, char **argv)
{
    [[gnu::cleanup(parser_release)]] struct parser parser = {
        .subcommand = subcommand,
        .options = g_array_new(true, true, sizeof(struct option)),
        .bindings = g_array_new(false, false, sizeof(struct option_binding)),
        .flags = g_ptr_array_new_with_free_func((GDestroyNotify)wipe_and_free),
        .names = g_string_chunk_new(1024),
    };
    g_autoptr(GHashTable) options = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    struct invocation invocation = {.options = options, .arguments = arguments};
    int status = register_options(&parser) ? parse_arguments(&parser, &invocation, argc, argv)
                                           : EXIT_FAILURE;
    if (status != KEEP_PARSING)
        return status;

    invocation.instance = take_instance(&parser, &invocation);
    if (option_get_text(&invocation, "help")) {
        help_print(subcommand, invocation.instance ? &invocation.instance->descriptor : nullptr);
        status = finish_output(EXIT_SUCCESS);
    } else {
        for (guint i = 0; i < parser.flags->len; i += 2)
            connector_instance_add_setting(invocation.instance, parser.flags->pdata[i],
                                           parser.flags->pdata[i + 1], nullptr);
        g_ptr_array_set_size(parser.flags, 0);
        status = subcommand->run(&invocation);
    }
    connector_instance_free(invocation.instance);
    return status;
}

const char *option_get_text(const struct invocation *invocation, const char *name)
{
    return g_hash_table_lookup(invocation->options, name);
}

bool option_get_count(const struct invocation *invocation, const char *name, uint64_t *value)
{
    const char *text = option_get_text(invocation, name);
    if (!text || g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, value, nullptr))
        return true;
    log_usage_error("--%s: \"%s\" is not a whole number above 0", name, text);
    return false;
}

bool option_get_duration(const struct invocation *invocation, const char *name, usec *value)
{
    const char *text = option_get_text(invocation, name);
    if (!text || parse_duration(text, 0, value))
        return true;
    log_usage_error("--%s: \"%s\" is not a duration with its unit, such as 30s, 5m or 2d", name,
                    text);
    return false;
}

bool expect_no_arguments(const struct invocation *invocation)
{
    if (invocation->arguments->len)
        log_usage_error(
            "an argument stands without an option. A switch is --NAME or --no-NAME, a broker "
            "is --url, and a command follows --");
    return !invocation->arguments->len;
}

bool flow_config_from_invocation(struct invocation *invocation, const char *path,
                                 struct flow_config *config)
{
    *config = (struct flow_config){};
    if (path && invocation->instance->settings->len) {
        log_usage_error("give settings or a flow file, not both");
        return false;
    }
    if (path)
        return flow_file_read(path, config);
    struct connector_instance *instance = g_steal_pointer(&invocation->instance);
    if (instance->config.role == WARREN_INPUT)
        config->input = instance;
    else
        config->outputs[config->output_count++] = instance;
    return true;
}
