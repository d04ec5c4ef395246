/* Reads the arguments of a call from JavaScript, and creates its result. */
#pragma once

#define NAPI_VERSION 10
#include <node_api.h>

#include "serialization.h"

enum { MAX_ARGUMENTS = 5 };

struct call {
    napi_env env;
    napi_value arguments[MAX_ARGUMENTS]; /* `undefined` if omitted */
    const warren_plugin *plugin;         /* null until one is loaded */
};

struct call call_begin(napi_env env, napi_callback_info info);

/* Throws unless an exception is already pending. Returns null, for `return call_throw(...)`. */
napi_value call_throw(const struct call *call, const char *message);

/* The reader has `failed` set if argument `index` is not a Buffer. */
struct reader call_create_reader(const struct call *call, size_t index);

/* Throws and returns false unless a plugin is loaded and has `role`. */
bool call_check_role(const struct call *call, uint32_t role);

/* Reads a role, a name and settings. Throws and returns false on error. */
bool call_read_config(const struct call *call, struct reader *reader, warren_config *config);

/* Moves the content of `buffer` to a new Buffer. Throws and returns null if an append failed. */
napi_value call_take_buffer(const struct call *call, struct buffer *buffer);

/* These return null on error. Arrays are null-terminated; a string must not contain NUL. */
napi_value create_string_array(napi_env env, const char *const *strings);
const char *copy_string(napi_env env, napi_value string, struct arena *arena);
const char *const *copy_string_array(napi_env env, napi_value array, struct arena *arena);
