#include "napi_helpers.h"

#include <string.h>

struct call call_begin(napi_env env, napi_callback_info info)
{
    struct call call = {.env = env};
    void *plugin = nullptr;
    napi_get_cb_info(env, info, &(size_t){MAX_ARGUMENTS}, call.arguments, nullptr, nullptr);
    napi_get_instance_data(env, &plugin);
    call.plugin = plugin;
    return call;
}

napi_value call_throw(const struct call *call, const char *message)
{
    napi_throw_error(call->env, nullptr, message);
    return nullptr;
}

struct reader call_create_reader(const struct call *call, size_t index)
{
    bool is_buffer = false;
    void *data = nullptr;
    size_t size = 0;
    napi_is_buffer(call->env, call->arguments[index], &is_buffer);
    if (is_buffer)
        napi_get_buffer_info(call->env, call->arguments[index], &data, &size);
    return (struct reader){
        .cursor = data, .end = data ? (char *)data + size : nullptr, .failed = !is_buffer};
}

bool call_check_role(const struct call *call, uint32_t role)
{
    if (!call->plugin)
        call_throw(call, "no plugin is loaded");
    else if (!(call->plugin->roles & role))
        call_throw(call,
                   role == WARREN_INPUT ? "the plugin has no input" : "the plugin has no output");
    else
        return true;
    return false;
}

bool call_read_config(const struct call *call, struct reader *reader, warren_config *config)
{
    *config = (warren_config){.size = sizeof *config, .role = read_number(reader)};
    config->name = read_text(reader);
    config->settings = read_fields(reader);
    if (reader->failed) {
        call_throw(call, "cannot deserialize the settings");
        return false;
    }
    return call_check_role(call, config->role);
}

napi_value call_take_buffer(const struct call *call, struct buffer *buffer)
{
    size_t size = buffer_get_size(buffer);
    napi_value result = nullptr;
    if (!buffer->failed)
        napi_create_buffer_copy(call->env, size, size ? buffer_get_data(buffer) : "", nullptr,
                                &result);
    buffer_consume(buffer, size);
    return result ? result : call_throw(call, "out of memory");
}

napi_value create_string_array(napi_env env, const char *const *strings)
{
    napi_value array, string;
    if (napi_create_array(env, &array) != napi_ok)
        return nullptr;
    for (uint32_t i = 0; strings[i]; i++)
        if (napi_create_string_utf8(env, strings[i], NAPI_AUTO_LENGTH, &string) != napi_ok ||
            napi_set_element(env, array, i, string) != napi_ok)
            return nullptr;
    return array;
}

const char *copy_string(napi_env env, napi_value string, struct arena *arena)
{
    size_t length;
    if (napi_get_value_string_utf8(env, string, nullptr, 0, &length) != napi_ok)
        return nullptr;
    char *copy = arena_alloc(arena, length + 1, 1);
    if (!copy)
        return nullptr;
    napi_get_value_string_utf8(env, string, copy, length + 1, nullptr);
    return strlen(copy) == length ? copy : nullptr;
}

const char *const *copy_string_array(napi_env env, napi_value array, struct arena *arena)
{
    uint32_t count;
    if (napi_get_array_length(env, array, &count) != napi_ok)
        return nullptr;
    const char **copies = (const char **)arena_alloc(arena, (size_t)count + 1, sizeof *copies);
    for (uint32_t i = 0; copies && i < count; i++) {
        napi_value string;
        if (napi_get_element(env, array, i, &string) == napi_ok)
            copies[i] = copy_string(env, string, arena);
        if (!copies[i])
            return nullptr;
    }
    return copies;
}
