#include "execution_config.h"

#include "variables.h"

/* A synchronous input runs only the stored messages that an asynchronous one has left. */
enum { SYNCHRONOUS_BACKLOG = 1024 };

/* Returns the variable that the setting `name` gives. `keywords` are its other values. */
static const char *read_variable(struct settings *settings, const char *name, const char *keywords)
{
    const char *text = settings_get_text(settings, name);
    struct error error;
    if (variable_check_name(bytes_from_string(text), &settings->descriptor, &error))
        return text;
    if (variable_reads_body(bytes_from_string(text)))
        settings_reject(settings, name, nullptr, "%s", error.text);
    else
        settings_reject(
            settings, name, nullptr,
            "\"%s\" is not one of %s, header.NAME, body.FIELD, xpath:PATH or another property",
            text, keywords);
    return nullptr;
}

static bool is_set(const struct settings *settings, const char *name)
{
    return settings_get_text(settings, name) && !settings_equal(settings, name, "none");
}

static void read_keys(struct execution_config *execution, struct settings *settings)
{
    if (settings_equal(settings, "order-by", "queue")) {
        execution->order = ORDER_QUEUE;
    } else if (is_set(settings, "order-by")) {
        execution->order = ORDER_VARIABLE;
        execution->order_by = read_variable(settings, "order-by", "none, queue, routing-key");
    }
    if (is_set(settings, "deduplicate-by"))
        execution->deduplicate_by = read_variable(settings, "deduplicate-by", "none, message-id");
    execution->deduplicate_window = settings_get_number(settings, "deduplicate-window");
}

void execution_config_read(struct execution_config *execution, struct settings *settings,
                           uint64_t limit)
{
    usec retry_delay = settings_get_number(settings, "retry-delay");
    usec max_delay = settings_get_number(settings, "max-retry-delay");
    if (max_delay < retry_delay && settings_is_given(settings, "max-retry-delay"))
        settings_reject(settings, "max-retry-delay", nullptr, "is shorter than retry-delay");

    *execution = (struct execution_config){
        .scheduler = {.concurrency = (uint32_t)settings_get_number(settings, "concurrency"),
                      .attempts = (uint32_t)settings_get_number(settings, "attempts"),
                      .retry_delay = retry_delay,
                      .max_delay = MAX(retry_delay, max_delay),
                      .timeout = settings_get_number(settings, "timeout"),
                      .limit = limit,
                      .batch_size = (uint32_t)settings_get_number(settings, "batch-size"),
                      .batch_wait = settings_get_number(settings, "batch-wait")},
        .synchronous = settings_get_number(settings, "synchronous"),
        .backlog = (uint32_t)settings_get_number(settings, "backlog"),
        .reply = settings_equal(settings, "reply", "always")  ? REPLY_ALWAYS
                 : settings_equal(settings, "reply", "never") ? REPLY_NEVER
                                                              : REPLY_AUTO,
    };
    if (execution->synchronous)
        execution->backlog =
            MAX(scheduler_get_min_window(&execution->scheduler), SYNCHRONOUS_BACKLOG);
    read_keys(execution, settings);

    static const char *const capacity_settings[] = {"backlog", "prefetch"};
    for (size_t i = 0; i < LENGTH(capacity_settings); i++) {
        int64_t capacity = settings_get_number(settings, capacity_settings[i]);
        bool limits_batch = execution->synchronous == (i == 1);
        if (limits_batch && capacity && capacity < execution->scheduler.batch_size)
            settings_reject(settings, capacity_settings[i], nullptr,
                            "is below batch-size, so no batch could fill");
    }
}

/* Sets `text` to the variable's value. Its data is null if there is none, or only a table or an
 * array. */
static bool find_key(struct variable_scope *scope, const char *name, char buffer[SCALAR_TEXT_SIZE],
                     warren_bytes *text, struct error *error)
{
    warren_value value;
    bool is_found;
    *text = (warren_bytes){};
    if (!name)
        return true;
    if (!variable_find(scope, bytes_from_string(name), &value, &is_found, error))
        return false;
    if (value.type != WARREN_VOID && !value_has_fields(&value))
        *text = value_to_text(&value, buffer);
    return true;
}

/* The key has the variable's name, so that after an edit, values of another variable do not match.
 */
static void set_deduplication_key(struct task *task, const char *name, warren_bytes value)
{
    size_t size = strlen(name) + 1 + value.size;
    char *key = arena_alloc(&task->arena, size, 1);
    if (key)
        memcpy(stpcpy(key, name) + 1, value.data, value.size);
    task->deduplication_key = (warren_bytes){.data = key, .size = key ? size : 0};
}

void execution_config_set_keys(const struct execution_config *execution, struct task *task)
{
    if (task->decode_error || task->has_keys)
        return;
    task->has_keys = true;
    task->job.key = execution->order != ORDER_NONE;
    if (!execution->order_by && !execution->deduplicate_by)
        return;
    [[gnu::cleanup(variable_scope_release)]] struct variable_scope scope = {
        .message = &task->message, .body = task->message.body, .arena = &task->arena};
    char order_buffer[SCALAR_TEXT_SIZE], key_buffer[SCALAR_TEXT_SIZE];
    warren_bytes order_text, key_text;
    struct error error;
    if (!find_key(&scope, execution->order_by, order_buffer, &order_text, &error) ||
        !find_key(&scope, execution->deduplicate_by, key_buffer, &key_text, &error)) {
        const char *reason = arena_copy_string(&task->arena, error.text);
        task->decode_error = reason ? reason : "out of memory while reading the body";
        task->job.key = 0;
        return;
    }
    if (order_text.data)
        task->job.key = bytes_hash(HASH_SEED, order_text) | 1;
    /* An empty id identifies nothing. */
    if (key_text.size)
        set_deduplication_key(task, execution->deduplicate_by, key_text);
}
