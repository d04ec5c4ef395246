/* Loads the plugin into Node, and defines the addon's exports. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "abi.h"
#include "exports.h"
#include "macros.h"

/* The size of warren_plugin in the first release. */
constexpr size_t MIN_PLUGIN_SIZE = offsetof(warren_plugin, get_extension);

/* Checks the functions that the addon calls. Those of a role that `plugin` lacks may be null. */
static bool has_required_functions(const warren_plugin *plugin)
{
    if (plugin->roles & WARREN_INPUT && (!plugin->source || !plugin->finish))
        return false;
    if (plugin->roles & WARREN_OUTPUT && !plugin->send)
        return false;
    return plugin->describe && plugin->validate && plugin->test_connection && plugin->open &&
           plugin->fd && plugin->dispatch && plugin->stop && plugin->close;
}

static void free_plugin(napi_env, void *plugin, void *)
{
    free(plugin);
}

static napi_value create_dialog_array(napi_env env, const warren_plugin *plugin)
{
    napi_value dialogs = nullptr, text = nullptr;
    napi_create_array(env, &dialogs);
    const char *xml;
    for (uint32_t i = 0; (xml = plugin->describe(i)); i++) {
        napi_create_string_utf8(env, xml, NAPI_AUTO_LENGTH, &text);
        napi_set_element(env, dialogs, i, text);
    }
    return dialogs;
}

static napi_value load_plugin(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    char path[PATH_MAX];
    if (napi_get_value_string_utf8(env, call.arguments[0], path, sizeof path, nullptr) != napi_ok)
        return call_throw(&call, "the plugin's path must be a string");

    /* Node exports an OpenSSL of its own. Without RTLD_DEEPBIND, the plugin would call that one,
     * or a mix of both, instead of the system's OpenSSL that it was built against. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    warren_plugin_entry_fn *entry = nullptr;
    if (library)
        *(void **)&entry = dlsym(library, "warren_plugin_entry");
    if (!entry)
        return call_throw(&call, dlerror());
    const warren_plugin *table = entry(WARREN_ABI_MAJOR);
    if (!table || table->size < MIN_PLUGIN_SIZE)
        return call_throw(&call, "it implements another version of the plugin ABI");
    warren_plugin plugin;
    abi_read(&plugin, sizeof plugin, table);
    if (!has_required_functions(&plugin))
        return call_throw(&call, "a function that its roles require is NULL");

    warren_plugin *copy = malloc(sizeof *copy);
    if (!copy)
        return call_throw(&call, "out of memory");
    *copy = plugin;
    napi_set_instance_data(env, copy, free_plugin, nullptr);
    return create_dialog_array(env, copy);
}

NAPI_MODULE_INIT()
{
    static const napi_property_descriptor functions[] = {
        {.utf8name = "load", .method = load_plugin},
        {.utf8name = "parseSetting", .method = addon_parse_setting},
        {.utf8name = "isSecretSetting", .method = addon_is_secret_setting},
        {.utf8name = "validate", .method = addon_validate},
        {.utf8name = "getSource", .method = addon_get_source},
        {.utf8name = "testConnection", .method = addon_test_connection},
        {.utf8name = "open", .method = connector_open},
        {.utf8name = "dispatch", .method = connector_dispatch},
        {.utf8name = "finish", .method = connector_finish},
        {.utf8name = "send", .method = connector_send},
        {.utf8name = "stop", .method = connector_stop},
        {.utf8name = "close", .method = connector_close},
    };
    napi_define_properties(env, exports, LENGTH(functions), functions);
    return exports;
}
