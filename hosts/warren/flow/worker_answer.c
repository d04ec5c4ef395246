#include "worker_answer.h"

#include "log.h"
#include "memory.h"
#include "name_suggestion.h"

/* Bounds the log and the memory if a worker makes its keys from data. */
enum { MAX_LOGGED_KEYS = 64 };

static const char *const known_keys[] = {"id",          "verdict",  "reason",      "body",
                                         "body-base64", "messages", "retry-after", nullptr};

/* True if `key` is `known` with two adjacent characters exchanged. */
static bool is_transposition(const char *key, const char *known)
{
    for (; *key && g_ascii_tolower(*key) == *known; key++)
        known++;
    return key[0] && key[1] && known[0] && g_ascii_tolower(key[0]) == known[1] &&
           g_ascii_tolower(key[1]) == known[0] && g_ascii_strcasecmp(key + 2, known + 2) == 0;
}

/* Returns the known key that `key` misspells, or null. A match fails the run, so this is stricter
 * than a suggestion: "code" does not match "body", nor "region" "reason". */
static const char *find_intended_key(const json_t *answer, const char *key)
{
    if (g_ascii_strncasecmp(key, "body", strlen("body")) == 0 && g_str_has_suffix(key, "64"))
        return "body-base64";
    /* A text for people, which is not a misspelling of "messages". */
    if (strcmp(key, "message") == 0 && json_is_string(json_object_get(answer, key)))
        return nullptr;
    for (const char *const *known = known_keys; *known; known++) {
        struct name_suggestion suggestion = {.typed = key};
        name_suggestion_consider(&suggestion, *known);
        if (suggestion.best && suggestion.distance == 0)
            return *known;
        bool is_close =
            (suggestion.best && suggestion.distance == 1) || is_transposition(key, *known);
        /* If "id" is present, "pid" is not a misspelling of it. */
        if (is_close && !json_object_get(answer, *known))
            return *known;
    }
    return nullptr;
}

char *worker_answer_check_keys(const json_t *answer, GHashTable *logged_keys, const char *subject)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)answer, key, value) {
        if (g_strv_contains(known_keys, key))
            continue;
        const char *intended = find_intended_key(answer, key);
        if (intended)
            return g_strdup_printf("the worker's answer has the key \"%s\"; did you mean \"%s\"?",
                                   key, intended);
        if (g_hash_table_size(logged_keys) < MAX_LOGGED_KEYS &&
            g_hash_table_add(logged_keys, g_strdup(key)))
            log_message(
                WARREN_LOG_WARNING, subject,
                "the key \"%s\" in the worker's answer is ignored; the known keys are id, verdict, "
                "reason, retry-after, messages, body and body-base64",
                key);
    }
    return nullptr;
}

/* Returns 0 if `name` is null or not a verdict. */
static uint32_t parse_verdict(const char *name)
{
    static const char *const verdicts[] = {[WARREN_DONE] = "done",
                                           [WARREN_FAILED] = "failed",
                                           [WARREN_LATER] = "later",
                                           [WARREN_INVALID] = "invalid"};
    for (uint32_t verdict = WARREN_DONE; name && verdict < G_N_ELEMENTS(verdicts); verdict++)
        if (g_strcmp0(name, verdicts[verdict]) == 0)
            return verdict;
    return 0;
}

/* Returns null for a JSON null too. */
static const json_t *get_member(const json_t *answer, const char *key)
{
    const json_t *member = json_object_get(answer, key);
    return json_is_null(member) ? nullptr : member;
}

bool worker_answer_read(const json_t *answer, const struct flow_config *config, struct arena *arena,
                        warren_result *result)
{
    uint32_t verdict = parse_verdict(json_string_value(json_object_get(answer, "verdict")));
    const char *reason = json_string_value(json_object_get(answer, "reason"));
    const json_t *text = get_member(answer, "body"), *encoded = get_member(answer, "body-base64");
    const json_t *messages = get_member(answer, "messages");
    const json_t *retry_after = get_member(answer, "retry-after");
    warren_bytes body = {.data = json_string_value(text), .size = json_string_length(text)};
    bool is_valid = verdict && (!text || body.data) &&
                    (!encoded || base64_from_json(encoded, arena, &body, nullptr)) &&
                    (!messages || (json_is_array(messages) && !text && !encoded)) &&
                    (!retry_after || json_is_number(retry_after));
    if (is_valid)
        *result = (warren_result){
            .size = sizeof *result,
            .verdict = verdict,
            .reason = reason ? arena_copy_string(arena, reason) : nullptr,
            .reply = {.data = arena_copy(arena, body.data, body.size), .size = body.size},
            .retry_after = (uint64_t)CLAMP(json_number_value(retry_after) * 1000, 0, INT32_MAX)};
    if (is_valid && messages && verdict == WARREN_DONE)
        result_read_array(messages, config, arena, result);
    if (arena->failed)
        *result = OUT_OF_MEMORY_RESULT;
    return result->verdict != 0;
}
