/* Handlers of the Credentials Manager. No response contains a secret. */
#include "credential_lookup.h"
#include "credential_store.h"
#include "handlers.h"

void handle_list_credentials(struct api_request *request)
{
    [[gnu::cleanup(credential_store_release)]] struct credential_store store;
    g_autoptr(GError) error = nullptr;
    if (!credential_store_load(&store, &error)) {
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
        return;
    }
    json_t *entries = json_array();
    for (guint i = 0; i < store.entries->len; i++)
        json_array_append_new(entries, credential_store_entry_to_json(&g_array_index(
                                           store.entries, struct credential_store_entry, i)));
    api_response_set(request, "credentials", entries);
}

static warren_bytes get_part(const struct api_request *request, const char *name)
{
    const char *text = api_request_get_text(request, name);
    return text ? bytes_from_string(text) : (warren_bytes){};
}

static bool validate_new_entry(const struct credential_store_entry *entry, const char *name,
                               GError **error)
{
    [[gnu::cleanup(credential_store_release)]] struct credential_store store;
    if (!credential_store_load(&store, error))
        return false;
    if (credential_store_find(&store, name))
        return host_error_set(error, "the credential %s exists already", name);
    if (entry->parts[PART_SECRET].size || entry->parts[PART_FILE].size)
        return true;
    return host_error_set(error, "a credential needs a password or a file");
}

static void apply_change(struct api_request *request, const struct credential_store_entry *entry)
{
    g_autoptr(GError) error = nullptr;
    const char *name = api_request_get_text(request, "name");
    bool is_new = entry && !json_is_true(json_object_get(request->parameters, "exists")), existed;
    if (!credential_validate_name(name ? name : "", &error) ||
        (is_new && !validate_new_entry(entry, name, &error)) ||
        !credential_store_change(name, entry, &existed, &error))
        api_request_reject(request, HTTP_UNPROCESSABLE, "%s", error->message);
}

/* A part that the request omits keeps its value. */
void handle_save_credential(struct api_request *request)
{
    [[gnu::cleanup(arena_wipe)]] struct arena arena = {};
    struct credential_store_entry entry = {
        .parts = {[PART_NAME] = get_part(request, "name"),
                  [PART_DESCRIPTION] = get_part(request, "description"),
                  [PART_LOGIN] = get_part(request, "login"),
                  [PART_SECRET] = get_part(request, "secret"),
                  [PART_TOKEN_URL] = get_part(request, "tokenUrl"),
                  [PART_SCOPE] = get_part(request, "scope")}};
    if (api_request_get_bytes(request, "content", &arena, &entry.parts[PART_FILE]))
        apply_change(request, &entry);
}

void handle_remove_credential(struct api_request *request)
{
    apply_change(request, nullptr);
}
