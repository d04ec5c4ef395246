/* The checks that need no server: the table, the refusal of bad settings, and struct sizes. */
#include <dlfcn.h>

#include "checks.h"

#define UNKNOWN_SETTING "no-plugin-has-this"
#define INVALID_VALUE "neither a number nor a choice"

void check_table(const struct plugin_under_test *target)
{
    const warren_plugin *plugin = target->plugin;
    REQUIRE(plugin->roles && plugin->roles <= (WARREN_INPUT | WARREN_OUTPUT),
            "its roles are %u, and not WARREN_INPUT, WARREN_OUTPUT or both", plugin->roles);
    REQUIRE(*plugin->name && *plugin->version, "its name or its version is empty");

    warren_plugin_entry_fn *entry;
    *(void **)&entry = dlsym(dlopen(target->path, RTLD_NOW), "warren_plugin_entry");
    check_set_location("in warren_plugin_entry");
    REQUIRE(!entry(0) && !entry(UINT32_MAX),
            "warren_plugin_entry gives a table for a major version that does not exist");
    check_pass("%s %s speaks version %d of the ABI", plugin->name, plugin->version,
               WARREN_ABI_MAJOR);
}

static struct mock_host *create_host_with_invalid_setting(const struct plugin_under_test *target,
                                                          const char *name)
{
    struct mock_host *mock = mock_host_new(target->plugin, target->role);
    mock_host_add_setting(mock, name, INVALID_VALUE);
    return mock;
}

static void expect_refusal(struct mock_host *mock, const char *call, uint32_t status)
{
    const char *name = mock->config.settings.items[0].name.data;
    REQUIRE(status == WARREN_BAD_SETTINGS,
            "%s returned %u, and not WARREN_BAD_SETTINGS, for %s=\"" INVALID_VALUE "\"", call,
            status, name);
    REQUIRE(mock->rejected_first_setting, "%s refused %s, but no bad_setting pointed at it", call,
            name);
    mock->rejected_first_setting = false;
}

void check_bad_settings(const struct plugin_under_test *target)
{
    const warren_plugin *plugin = target->plugin;
    struct mock_host *mock = create_host_with_invalid_setting(target, UNKNOWN_SETTING);
    const warren_config *config = &mock->config;
    const warren_host *host = &mock->host;
    expect_refusal(mock, "validate", CALL(plugin, validate, config, host));
    expect_refusal(mock, "test_connection", CALL(plugin, test_connection, config, host));
    expect_refusal(mock, "declare", CALL(plugin, declare, config, host));
    expect_refusal(mock, "open", CALL(plugin, open, config, host, &mock->connector));

    unsigned typed_count = 0;
    for (const struct setting_definition *field = mock->descriptor.fields; field;
         field = field->next) {
        if (field->type == SETTING_TEXT || field->type == SETTING_FILE ||
            field->type == SETTING_CREDENTIAL)
            continue;
        struct mock_host *field_mock = create_host_with_invalid_setting(target, field->name);
        expect_refusal(field_mock, "validate",
                       CALL(plugin, validate, &field_mock->config, &field_mock->host));
        typed_count++;
    }
    check_pass("it refuses an unknown setting, and an invalid value in each of %u typed ones",
               typed_count);
}

void check_host_sizes(const struct plugin_under_test *target)
{
    const warren_plugin *plugin = target->plugin;
    struct mock_host *mock = create_host_with_invalid_setting(target, UNKNOWN_SETTING);
    struct {
        warren_host base;
        char later_members[64];
    } newer = {.base = mock->host};
    newer.base.size = sizeof newer;
    memset(newer.later_members, 0xFF, sizeof newer.later_members);
    expect_refusal(mock, "with a newer host, validate",
                   CALL(plugin, validate, &mock->config, &newer.base));

    warren_host older = mock->host, without_callbacks = {.size = sizeof without_callbacks};
    older.size = offsetof(warren_host, bad_setting);
    uint32_t status = CALL(plugin, validate, &mock->config, &older);
    REQUIRE(!mock->rejected_first_setting,
            "it called bad_setting, which lay beyond the host's size");
    check_set_location("in validate, with every callback NULL");
    REQUIRE(status == WARREN_BAD_SETTINGS &&
                plugin->validate(&mock->config, &without_callbacks) == status,
            "validate accepts bad settings from a host without callbacks");
    check_pass("it supports a newer host, an older one, and one without callbacks");
}
