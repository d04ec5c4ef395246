#include "flow_config.h"

#include "value.h"

struct connector_instance *flow_config_get_next(const struct flow_config *config,
                                                const struct connector_instance *previous)
{
    bool is_next = !previous;
    for (size_t i = 0; i < 2 + config->output_count; i++) {
        struct connector_instance *instance = i == 0   ? config->input
                                              : i == 1 ? config->call
                                                       : config->outputs[i - 2];
        if (instance && is_next)
            return instance;
        is_next |= instance == previous;
    }
    return nullptr;
}

int flow_config_find_output(const struct flow_config *config, warren_bytes name)
{
    for (size_t i = 0; i < config->output_count; i++)
        if (config->outputs[i]->name && bytes_equal_string(name, config->outputs[i]->name))
            return (int)i;
    return -1;
}

static void digest_text(GChecksum *digest, warren_bytes text)
{
    g_checksum_update(digest, (const guchar *)text.data, (gssize)text.size);
    g_checksum_update(digest, (const guchar *)"", 1);
}

/* Settings that may hold a secret are left out, because the digest is stored. */
static void digest_output(GChecksum *digest, const struct connector_instance *output)
{
    for (uint64_t i = 0; i < output->config.settings.count; i++) {
        const warren_field *setting = &output->config.settings.items[i];
        const struct setting_definition *definition =
            descriptor_find_setting(&output->descriptor, setting->name.data);
        if (definition && definition->secret == REDACT_NONE && definition->type != SETTING_FILE &&
            setting->value.type == WARREN_TEXT) {
            digest_text(digest, setting->name);
            digest_text(digest, setting->value.as.bytes);
        }
    }
}

void flow_config_digest_workflow(struct flow_config *config)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (char **word = config->command; word && *word; word++)
        digest_text(digest, bytes_from_string(*word));
    for_each_connector (instance, config)
        if (instance != config->input)
            digest_output(digest, instance);
    g_free(config->input->workflow_digest);
    config->input->workflow_digest = g_strdup(g_checksum_get_string(digest));
}

char *flow_config_find_program(const struct flow_config *config, GPtrArray *errors)
{
    const char *name = config->command[0];
    g_autofree char *path =
        strchr(name, '/') ? g_canonicalize_filename(name, config->directory) : nullptr;
    char *program = g_find_program_in_path(path ? path : name);
    if (!program)
        error_list_report(errors, config->command_location, nullptr, "cannot start %s: %s", name,
                          !path                                   ? "it is not in PATH"
                          : g_file_test(path, G_FILE_TEST_EXISTS) ? "it is not executable"
                                                                  : "there is no such file");
    return program;
}

void flow_config_detach_errors(struct flow_config *config)
{
    for_each_connector (instance, config)
        instance->errors = nullptr;
}

void flow_config_release(struct flow_config *config)
{
    for (size_t i = 0; i < config->output_count; i++)
        connector_instance_free(config->outputs[i]);
    connector_instance_free(config->call);
    connector_instance_free(config->input);
    g_strfreev(config->command);
    g_free(config->command_location);
    g_free(config->directory);
    g_free(config->name);
    *config = (struct flow_config){};
}
