/* The functions that JavaScript calls. lib/plugin.js declares their parameters. */
#pragma once

#include "napi_helpers.h"

/* setting_parser.c */
napi_value addon_parse_setting(napi_env env, napi_callback_info info);
napi_value addon_is_secret_setting(napi_env env, napi_callback_info info);

/* validation.c */
napi_value addon_validate(napi_env env, napi_callback_info info);
napi_value addon_get_source(napi_env env, napi_callback_info info);
napi_value addon_test_connection(napi_env env, napi_callback_info info);

/* connector.c */
napi_value connector_open(napi_env env, napi_callback_info info);
napi_value connector_dispatch(napi_env env, napi_callback_info info);
napi_value connector_finish(napi_env env, napi_callback_info info);
napi_value connector_send(napi_env env, napi_callback_info info);
napi_value connector_stop(napi_env env, napi_callback_info info);
napi_value connector_close(napi_env env, napi_callback_info info);
