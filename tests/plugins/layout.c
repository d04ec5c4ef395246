/* Version 1 of the ABI as it was released, for 64-bit machines. It compiles as long as the header
 * only grows. Add new members here; to change a line is to break every host and plugin. */
#include <stddef.h>

#include <warren/plugin.h>

#define HOLDS(condition) _Static_assert(condition, #condition)
#define MEMBER(name, offset, member, type)                                                         \
    _Static_assert(                                                                                \
        offsetof(warren_##name, member) == (offset) &&                                             \
            __builtin_types_compatible_p(__typeof__(((warren_##name *)0)->member), type),          \
        "warren_" #name "." #member " has moved or changed its type")
#define FROZEN(name, size)                                                                         \
    _Static_assert(sizeof(warren_##name) == (size), "warren_" #name " is frozen")

HOLDS(WARREN_ABI_MAJOR == 1 && WARREN_FOREVER == UINT64_MAX);
HOLDS(__builtin_types_compatible_p(warren_plugin_entry_fn, const warren_plugin *(uint32_t)));
HOLDS(__builtin_types_compatible_p(warren_answer, void(void *, const warren_credential *)));

MEMBER(bytes, 0, data, const char *);
MEMBER(bytes, 8, size, uint64_t);
FROZEN(bytes, 16);

MEMBER(fields, 0, items, const warren_field *);
MEMBER(fields, 8, count, uint64_t);
FROZEN(fields, 16);

MEMBER(value, 0, type, uint32_t);
MEMBER(value, 4, scale, uint32_t);
MEMBER(value, 8, as.integer, int64_t);
MEMBER(value, 8, as.natural, uint64_t);
MEMBER(value, 8, as.real, double);
MEMBER(value, 8, as.bytes, warren_bytes);
MEMBER(value, 8, as.fields, warren_fields);
FROZEN(value, 24);

MEMBER(field, 0, name, warren_bytes);
MEMBER(field, 16, value, warren_value);
FROZEN(field, 40);

MEMBER(message, 0, body, warren_bytes);
MEMBER(message, 16, properties, warren_fields);
MEMBER(message, 32, headers, warren_fields);
FROZEN(message, 48);

MEMBER(config, 0, size, uint32_t);
MEMBER(config, 4, role, uint32_t);
MEMBER(config, 8, settings, warren_fields);
MEMBER(config, 24, name, const char *);
MEMBER(config, 32, limit, uint64_t);
MEMBER(config, 40, flags, uint64_t);

MEMBER(run, 0, size, uint32_t);
MEMBER(run, 4, attempt, uint32_t);
MEMBER(run, 8, messages, const warren_message *const *);
MEMBER(run, 16, count, uint64_t);
MEMBER(run, 24, memo, warren_bytes);
MEMBER(run, 40, host_data, void *);
MEMBER(run, 48, batched, uint32_t);
MEMBER(run, 52, reserved, uint32_t);

MEMBER(result, 0, size, uint32_t);
MEMBER(result, 4, verdict, uint32_t);
MEMBER(result, 8, reason, const char *);
MEMBER(result, 16, memo, warren_bytes);
MEMBER(result, 32, reply, warren_bytes);
MEMBER(result, 48, each, const warren_result *);

MEMBER(outcome, 0, size, uint32_t);
MEMBER(outcome, 4, outcome, uint32_t);
MEMBER(outcome, 8, token, uint64_t);
MEMBER(outcome, 16, reason, const char *);
MEMBER(outcome, 24, reply, const warren_message *);

MEMBER(health, 0, size, uint32_t);
MEMBER(health, 4, state, uint32_t);
MEMBER(health, 8, received, uint64_t);
MEMBER(health, 16, done, uint64_t);
MEMBER(health, 24, retried, uint64_t);
MEMBER(health, 32, parked, uint64_t);
MEMBER(health, 40, confirmed, uint64_t);
MEMBER(health, 48, unconfirmed, uint64_t);
MEMBER(health, 56, reconnects, uint64_t);
MEMBER(health, 64, unfinished, uint64_t);
MEMBER(health, 72, oldest_age, uint64_t);
MEMBER(health, 80, runs, uint64_t);
MEMBER(health, 88, run_time, uint64_t);
MEMBER(health, 96, runs_within, uint64_t[8]);
MEMBER(health, 160, last_error, char[512]);

MEMBER(credential, 0, size, uint32_t);
MEMBER(credential, 4, status, uint32_t);
MEMBER(credential, 8, error, const char *);
MEMBER(credential, 16, login, warren_bytes);
MEMBER(credential, 32, secret, warren_bytes);
MEMBER(credential, 48, file, warren_bytes);

MEMBER(step, 0, size, uint32_t);
MEMBER(step, 4, result, uint32_t);
MEMBER(step, 8, name, const char *);
MEMBER(step, 16, detail, const char *);
MEMBER(step, 24, setting, const char *);

MEMBER(entry, 0, size, uint32_t);
MEMBER(entry, 4, attempts, uint32_t);
MEMBER(entry, 8, id, const char *);
MEMBER(entry, 16, reason, const char *);
MEMBER(entry, 24, failed_at, uint64_t);
MEMBER(entry, 32, message, const warren_message *);

MEMBER(browse, 0, size, uint32_t);
MEMBER(browse, 4, place, uint32_t);
MEMBER(browse, 8, limit, uint64_t);
MEMBER(browse, 16, body, warren_bytes);
MEMBER(browse, 32, visit, uint32_t (*)(void *, const warren_entry *));
MEMBER(browse, 40, depth, uint64_t);
MEMBER(browse, 48, consumers, uint64_t);
MEMBER(browse, 56, restored, uint64_t);
MEMBER(browse, 64, discarded, uint64_t);

MEMBER(host, 0, size, uint32_t);
MEMBER(host, 4, reserved, uint32_t);
MEMBER(host, 8, context, void *);
MEMBER(host, 16, bad_setting, void (*)(void *, int64_t, const char *, const char *));
MEMBER(host, 24, log, void (*)(void *, uint32_t, const char *));
MEMBER(host, 32, state, void (*)(void *, uint32_t, const char *));
MEMBER(host, 40, step, void (*)(void *, const warren_step *));
MEMBER(host, 48, lookup_credential, void (*)(void *, const char *, warren_answer *, void *));
MEMBER(host, 56, run_workflow, uint32_t (*)(void *, warren_run *));
MEMBER(host, 64, expire_run, void (*)(void *, warren_run *));
MEMBER(host, 72, sent, void (*)(void *, const warren_outcome *));
MEMBER(host, 80, open_store, const char *(*)(void *, uint32_t));
MEMBER(host, 88, persist,
       const char *(*)(void *, const warren_message *const *, uint64_t, uint64_t *));
MEMBER(host, 96, settle, void (*)(void *, uint64_t, uint32_t, const warren_result *));
MEMBER(host, 104, load_position, const char *(*)(void *));
MEMBER(host, 112, save_position, void (*)(void *, const char *));

MEMBER(plugin, 0, size, uint32_t);
MEMBER(plugin, 4, roles, uint32_t);
MEMBER(plugin, 8, name, const char *);
MEMBER(plugin, 16, version, const char *);
MEMBER(plugin, 24, describe, const char *(*)(uint32_t));
MEMBER(plugin, 32, validate, uint32_t (*)(const warren_config *, const warren_host *));
MEMBER(plugin, 40, source,
       uint32_t (*)(const warren_config *, const warren_host *, char *, uint64_t));
MEMBER(plugin, 48, test_connection, uint32_t (*)(const warren_config *, const warren_host *));
MEMBER(plugin, 56, declare, uint32_t (*)(const warren_config *, const warren_host *));
MEMBER(plugin, 64, browse,
       uint32_t (*)(const warren_config *, const warren_host *, warren_browse *));
MEMBER(plugin, 72, open,
       uint32_t (*)(const warren_config *, const warren_host *, warren_connector **));
MEMBER(plugin, 80, fd, int32_t (*)(warren_connector *));
MEMBER(plugin, 88, dispatch, uint32_t (*)(warren_connector *));
MEMBER(plugin, 96, stop, void (*)(warren_connector *, uint64_t));
MEMBER(plugin, 104, close, void (*)(warren_connector *));
MEMBER(plugin, 112, health, void (*)(warren_connector *, warren_health *));
MEMBER(plugin, 120, finish, void (*)(warren_connector *, warren_run *, const warren_result *));
MEMBER(plugin, 128, resume, uint32_t (*)(warren_connector *, const warren_message *, uint64_t));
MEMBER(plugin, 136, send,
       uint32_t (*)(warren_connector *, const warren_message *, const warren_message *, uint64_t));
MEMBER(plugin, 144, get_extension, const void *(*)(const char *));

MEMBER(identity, 0, size, uint32_t);
MEMBER(identity, 8, resource, const char *);
MEMBER(identity, 16, selector, const char *);
MEMBER(identity, 24, servers, const char *const *);

MEMBER(plugin_identity, 0, size, uint32_t);
MEMBER(plugin_identity, 8, identify_input,
       uint32_t (*)(const warren_config *, const warren_host *, warren_identity_fn *, void *));
MEMBER(plugin_identity, 16, identify_source,
       uint32_t (*)(const char *, warren_identity_fn *, void *));

HOLDS(WARREN_OK == 1 && WARREN_FULL == 2 && WARREN_BAD_SETTINGS == 3 && WARREN_ERROR == 4);
HOLDS(WARREN_VOID == 0 && WARREN_BOOLEAN == 1 && WARREN_INT8 == 2 && WARREN_INT16 == 3 &&
      WARREN_INT32 == 4 && WARREN_INT64 == 5 && WARREN_UINT8 == 6 && WARREN_UINT16 == 7 &&
      WARREN_UINT32 == 8 && WARREN_UINT64 == 9 && WARREN_TIMESTAMP == 10 && WARREN_DECIMAL == 11 &&
      WARREN_FLOAT32 == 12 && WARREN_FLOAT64 == 13 && WARREN_TEXT == 14 && WARREN_BYTES == 15 &&
      WARREN_ARRAY == 16 && WARREN_TABLE == 17);
HOLDS(WARREN_INPUT == 1 && WARREN_OUTPUT == 2);
HOLDS(WARREN_ONE_SHOT == 1 && WARREN_REWIND == 2);
HOLDS(WARREN_DONE == 1 && WARREN_FAILED == 2 && WARREN_LATER == 3 && WARREN_PENDING == 4 &&
      WARREN_HANDED_ON == 5 && WARREN_AGAIN == 6);
HOLDS(WARREN_CONFIRMED == 1 && WARREN_UNROUTABLE == 2 && WARREN_REFUSED == 3 &&
      WARREN_NOT_SENT == 4 && WARREN_UNCERTAIN == 5 && WARREN_REPLIED == 6 && WARREN_NO_REPLY == 7);
HOLDS(WARREN_CONNECTING == 1 && WARREN_READY == 2 && WARREN_DISCONNECTED == 3 &&
      WARREN_BLOCKED == 4 && WARREN_PAUSED == 5 && WARREN_STOPPED == 6 && WARREN_BROKEN == 7);
HOLDS(WARREN_LOG_INFO == 1 && WARREN_LOG_WARNING == 2 && WARREN_LOG_ERROR == 3);
HOLDS(WARREN_STEP_PASSED == 1 && WARREN_STEP_FAILED == 2 && WARREN_STEP_SKIPPED == 3);
HOLDS(WARREN_QUEUED == 1 && WARREN_PARKED == 2);
HOLDS(WARREN_KEEP == 1 && WARREN_RESTORE == 2 && WARREN_DISCARD == 3 && WARREN_KEEP_THE_REST == 4);

/* Added in 0.2.0. */
MEMBER(run, 56, flags, uint64_t);
MEMBER(result, 56, flags, uint64_t);
MEMBER(outcome, 32, flags, uint64_t);
MEMBER(health, 672, rejected, uint64_t);
MEMBER(step, 32, settings, const char *const *);
MEMBER(browse, 72, flags, uint64_t);
HOLDS(WARREN_RUN_NO_REPLY == 1 && WARREN_RESULT_OUTAGE == 1 && WARREN_OUTCOME_TEMPORARY == 1);
HOLDS(WARREN_BROWSE_MISSING_OK == 1 && offsetof(warren_health, cause) == 680);
