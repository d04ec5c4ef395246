#include "token_cache.h"

#include "value.h"

/* A failure is reported for this long before the next request starts. */
constexpr usec RETRY_DELAY = 500 * MILLISECOND;
/* A request that was not advanced for this long has no valid result or timeout. */
constexpr usec ABANDON_TIME = 5 * SECOND;

struct cached_token {
    struct arena token_arena, error_arena;
    const char *token; /* null if there has been none */
    usec expiry, next_request;
    struct token_result failure; /* of the last request; its `error` is null after a success */
    struct http_transfer *transfer;
    usec request_time, poll_time;
};

static GMutex lock;
static GHashTable *tokens; /* by the digest of their grant, so that any edit takes effect */

static char *compute_digest(const struct token_grant *grant)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    const char *texts[] = {grant->token_url, grant->client_id, grant->client_secret, grant->scope};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_checksum_update(checksum, (const guchar *)texts[i], (gssize)strlen(texts[i]) + 1);
    if (grant->authorities.size)
        g_checksum_update(checksum, (const guchar *)grant->authorities.data,
                          (gssize)grant->authorities.size);
    return g_strdup(g_checksum_get_string(checksum));
}

static struct cached_token *find_or_add_entry(const struct token_grant *grant)
{
    g_autofree char *digest = compute_digest(grant);
    if (!tokens)
        tokens = g_hash_table_new(g_str_hash, g_str_equal);
    struct cached_token *entry = g_hash_table_lookup(tokens, digest);
    if (!entry) {
        entry = g_new0(struct cached_token, 1);
        g_hash_table_insert(tokens, g_steal_pointer(&digest), entry);
    }
    return entry;
}

/* Takes ownership of `arena`, which holds the strings of `result`. */
static void record_result(struct cached_token *entry, struct token_result result,
                          struct arena arena, usec now)
{
    struct arena *owner = result.token ? &entry->token_arena : &entry->error_arena;
    arena_wipe(owner);
    *owner = arena;
    entry->failure =
        (struct token_result){.error = result.error, .is_temporary = result.is_temporary};
    entry->next_request = now + RETRY_DELAY;
    if (result.token) {
        entry->token = result.token;
        entry->expiry = entry->request_time + result.lifetime;
        /* A little earlier than a plugin looks it up again. */
        entry->next_request = entry->request_time + result.lifetime * 2 / 5;
    }
}

static void advance_request(struct cached_token *entry, const struct token_grant *grant, usec now)
{
    struct arena arena = {};
    if (now - entry->poll_time > ABANDON_TIME)
        g_clear_pointer(&entry->transfer, http_transfer_free);
    entry->poll_time = now;
    if (!entry->transfer && now >= entry->next_request) {
        g_autoptr(GError) error = nullptr;
        entry->request_time = now;
        entry->transfer = token_grant_begin(grant, &error);
        if (error) {
            struct token_result result = {.error = arena_copy_string(&arena, error->message)};
            record_result(entry, result, arena, now);
        }
    }
    const warren_http_response *response =
        entry->transfer ? http_transfer_poll(entry->transfer, 0) : nullptr;
    if (response) {
        struct token_result result = token_grant_read_response(grant, response, &arena);
        record_result(entry, result, arena, now);
        g_clear_pointer(&entry->transfer, http_transfer_free);
    }
}

void token_cache_look_up(const struct token_grant *grant, struct arena *arena,
                         warren_credential *credential)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct cached_token *entry = find_or_add_entry(grant);
    advance_request(entry, grant, clock_now());

    int64_t expires_in = (entry->expiry - clock_now()) / MILLISECOND;
    bool is_valid = entry->token && expires_in > 0;
    const char *token = arena_copy_string(arena, is_valid ? entry->token : "");
    credential->status = is_valid && token ? WARREN_OK : WARREN_ERROR;
    credential->secret = bytes_from_string(token ? token : "");
    credential->file = (warren_bytes){};
    credential->expires_in = expires_in;
    credential->flags =
        WARREN_CREDENTIAL_TOKEN | (entry->transfer ? WARREN_CREDENTIAL_PENDING : 0) |
        (entry->failure.is_temporary || !entry->failure.error ? WARREN_CREDENTIAL_TEMPORARY : 0);
    if (entry->failure.error)
        credential->error = arena_copy_string(arena, entry->failure.error);
    else if (!is_valid)
        credential->error = arena_format(arena, "the identity provider %s did not answer in time",
                                         grant->token_url);
}
