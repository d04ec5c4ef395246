/* Exposes setting_syntax.h, which the `warren` command also uses, to JavaScript. */
#include "exports.h"
#include "setting_syntax.h"
#include "value.h"

/* The first two arguments of both functions are a role and a setting's name. */
enum { ROLE_ARGUMENT, NAME_ARGUMENT, TEXT_ARGUMENT, GET_VARIABLE_ARGUMENT };

struct setting_call {
    struct call call;
    struct arena arena;
    struct descriptor descriptor;
    const struct setting_definition *field; /* null if the plugin has no such setting */
};

/* Throws and returns false on error. Call release_setting_call() in either case. */
static bool find_field(struct setting_call *setting)
{
    const struct call *call = &setting->call;
    uint32_t role = 0;
    napi_get_value_uint32(call->env, call->arguments[ROLE_ARGUMENT], &role);
    if (!call_check_role(call, role))
        return false;
    struct error error;
    if (!descriptor_load(&setting->descriptor, call->plugin->describe, role, &error)) {
        call_throw(call, error.text);
        return false;
    }
    const char *name = copy_string(call->env, call->arguments[NAME_ARGUMENT], &setting->arena);
    setting->field = name ? descriptor_find_setting(&setting->descriptor, name) : nullptr;
    return true;
}

static void release_setting_call(struct setting_call *setting)
{
    descriptor_release(&setting->descriptor);
    arena_wipe(&setting->arena);
}

/* An exception from JavaScript stays pending, and takes precedence over the parser's error. */
static const char *get_variable(void *context, const char *name)
{
    struct setting_call *setting = context;
    napi_env env = setting->call.env;
    napi_value function = setting->call.arguments[GET_VARIABLE_ARGUMENT], argument, result;
    napi_valuetype type;
    if (napi_create_string_utf8(env, name, NAPI_AUTO_LENGTH, &argument) != napi_ok ||
        napi_call_function(env, function, function, 1, &argument, &result) != napi_ok ||
        napi_typeof(env, result, &type) != napi_ok || type == napi_undefined)
        return nullptr;
    const char *value = copy_string(env, result, &setting->arena);
    if (!value) {
        struct error error;
        error_set(&error, ERROR_PERMANENT, nullptr, "the environment variable %s contains NUL",
                  name);
        call_throw(&setting->call, error.text);
    }
    return value;
}

static bool parse_value(struct setting_call *setting, warren_value *value, struct error *error)
{
    /* The plugin reports the unknown name, and ignores the value. */
    if (!setting->field) {
        *value = value_from_text(bytes_from_string(""));
        return true;
    }
    const struct call *call = &setting->call;
    const char *text = copy_string(call->env, call->arguments[TEXT_ARGUMENT], &setting->arena);
    if (!text)
        return error_set(error, ERROR_PERMANENT, nullptr, "must be text without NUL");
    struct setting_parser parser = {.field = setting->field,
                                    .arena = &setting->arena,
                                    .get_variable = get_variable,
                                    .context = setting};
    if (setting->field->type == SETTING_TABLE)
        return setting_parse_entry(&parser, text, value, error);
    const char *expanded = setting_expand_text(&parser, text, error);
    if (!expanded)
        return false;
    *value = value_from_text(bytes_from_string(expanded));
    return true;
}

static napi_value parse_to_buffer(struct setting_call *setting)
{
    warren_value value;
    struct error error;
    if (!parse_value(setting, &value, &error))
        return call_throw(&setting->call, error.text);
    struct buffer serialized = {};
    write_value(&serialized, &value);
    napi_value result = call_take_buffer(&setting->call, &serialized);
    buffer_release(&serialized);
    return result;
}

napi_value addon_parse_setting(napi_env env, napi_callback_info info)
{
    struct setting_call setting = {.call = call_begin(env, info)};
    napi_value result = find_field(&setting) ? parse_to_buffer(&setting) : nullptr;
    release_setting_call(&setting);
    return result;
}

napi_value addon_is_secret_setting(napi_env env, napi_callback_info info)
{
    struct setting_call setting = {.call = call_begin(env, info)};
    napi_value result = nullptr;
    if (find_field(&setting))
        napi_get_boolean(env, setting.field && setting.field->secret != REDACT_NONE, &result);
    release_setting_call(&setting);
    return result;
}
