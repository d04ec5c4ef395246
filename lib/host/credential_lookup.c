#include "credential_lookup.h"

#include <errno.h>

#include "credential_store.h"
#include "macros.h"
#include "secret_file.h"
#include "token_cache.h"

#define MOUNTED_SECRETS "/run/secrets"

struct search {
    const char *directory, *name;
    struct arena *arena;
    GError **error;
    bool found;
};

bool credential_validate_name(const char *name, GError **error)
{
    size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-@");
    if (length && length <= 200 && !name[length] && *name != '.')
        return true;
    return host_error_set(error, "a credential's name has only letters, digits and . _ - @");
}

/* Returns a description of the error in `content`, or null if it is valid. `max_line_count` is 0
 * for binary content. */
static const char *find_text_error(warren_bytes content, unsigned max_line_count)
{
    if (!max_line_count || !content.size)
        return nullptr;
    bool has_utf16_mark = content.size >= 2 && (memcmp(content.data, "\xFF\xFE", 2) == 0 ||
                                                memcmp(content.data, "\xFE\xFF", 2) == 0);
    if (has_utf16_mark || memchr(content.data, '\0', content.size))
        return "is UTF-16 or holds a NUL byte: save it as UTF-8";
    warren_bytes text = secret_as_typed(content);
    unsigned line_count = 1;
    for (uint64_t i = 0; i < text.size; i++)
        line_count += text.data[i] == '\n';
    if (line_count <= max_line_count)
        return nullptr;
    return max_line_count == 1 ? "must hold one line"
                               : "must hold login:password, or the two on a line each";
}

static void read_part(struct search *search, const char *suffix, unsigned max_line_count,
                      warren_bytes *part)
{
    g_autofree char *path = g_strconcat(search->directory, "/", search->name, suffix, nullptr);
    if (!read_secret_file(path, search->arena, part)) {
        if (errno != ENOENT && errno != ENOTDIR && errno != EISDIR && !*search->error)
            host_error_set_errno(search->error, "cannot read", path);
        return;
    }
    search->found = true;
    const char *text_error = find_text_error(*part, max_line_count);
    if (text_error && !*search->error)
        host_error_set(search->error, "%s %s", path, text_error);
}

/* Parses "login:password", or a login and a password on separate lines. Any other content is a
 * passphrase. */
static void split_pair(warren_bytes pair, warren_credential *credential)
{
    const char *line_feed = pair.size ? memchr(pair.data, '\n', pair.size) : nullptr;
    const char *separator = line_feed || !pair.size ? line_feed : memchr(pair.data, ':', pair.size);
    size_t login_size = separator ? (size_t)(separator - pair.data) : 0,
           secret_offset = separator ? login_size + 1 : 0;
    credential->login = (warren_bytes){.data = pair.data, .size = login_size};
    credential->secret =
        (warren_bytes){.data = pair.data + secret_offset, .size = pair.size - secret_offset};
}

/* Tries NAME/password (Kubernetes), NAME.password (systemd) and the single file NAME. Returns true
 * if the credential was found or `search->error` was set. */
static bool search_directory(struct search *search, warren_credential *credential)
{
    static const char *const suffixes[][4] = {{"/username", "/password", "/file", "/token"},
                                              {".username", ".password", ".file", ".token"}};
    warren_bytes token = {};
    warren_bytes *parts[] = {&credential->login, &credential->secret, &credential->file, &token};
    if (!search->directory || !*search->directory)
        return false;
    for (size_t form = 0; form < G_N_ELEMENTS(suffixes) && !search->found; form++)
        for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
            read_part(search, suffixes[form][part], parts[part] == &credential->file ? 0 : 1,
                      parts[part]);
    if (token.data && !credential->secret.data) {
        credential->secret = token;
        credential->flags = WARREN_CREDENTIAL_TOKEN;
    }
    if (!search->found) {
        warren_bytes pair = bytes_from_string("");
        read_part(search, "", 2, &pair);
        split_pair(secret_as_typed(pair), credential);
    }
    credential->login = secret_as_typed(credential->login);
    credential->secret = secret_as_typed(credential->secret);
    return search->found || *search->error;
}

static void look_up_token(const struct credential_store_entry *entry, struct arena *arena,
                          warren_credential *credential)
{
    const warren_bytes *parts = entry->parts;
    struct token_grant grant = {
        .token_url = arena_copy(arena, parts[PART_TOKEN_URL].data, parts[PART_TOKEN_URL].size),
        .client_id = arena_copy(arena, parts[PART_LOGIN].data, parts[PART_LOGIN].size),
        .client_secret = arena_copy(arena, parts[PART_SECRET].data, parts[PART_SECRET].size),
        .scope = arena_copy(arena, parts[PART_SCOPE].data, parts[PART_SCOPE].size),
        .authorities = parts[PART_FILE]};
    if (arena->failed)
        g_error("out of memory");
    token_cache_look_up(&grant, arena, credential);
}

/* Any secret that is a JWT with an expiry is a token, wherever it is stored. */
static void detect_token(warren_credential *credential)
{
    usec lifetime;
    if (jwt_get_lifetime(credential->secret, &lifetime)) {
        credential->flags |= WARREN_CREDENTIAL_TOKEN;
        credential->expires_in = lifetime >= MILLISECOND ? lifetime / MILLISECOND : -1;
    } else if (credential->flags & WARREN_CREDENTIAL_TOKEN && !credential->secret.size) {
        /* A program that rotates the file may truncate it first. */
        credential->status = WARREN_ERROR;
        credential->error = "the token's file is empty";
        credential->flags |= WARREN_CREDENTIAL_TEMPORARY;
    }
}

static void find_credential(const char *name, struct credential_store *store,
                            warren_credential *credential, GError **error)
{
    if (!credential_validate_name(name, error) || !credential_store_load(store, error))
        return;
    const struct credential_store_entry *entry = credential_store_find(store, name);
    if (entry) {
        credential->login = entry->parts[PART_LOGIN];
        credential->secret = entry->parts[PART_SECRET];
        credential->file = entry->parts[PART_FILE];
        if (entry->parts[PART_TOKEN_URL].size)
            look_up_token(entry, &store->arena, credential);
        else
            detect_token(credential);
        return;
    }
    const char *secrets_directory = g_getenv("WARREN_SECRETS");
    const char *directories[] = {g_getenv("CREDENTIALS_DIRECTORY"),
                                 secrets_directory ? secrets_directory : MOUNTED_SECRETS};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        if (search_directory(&(struct search){.directory = directories[i],
                                              .name = name,
                                              .arena = &store->arena,
                                              .error = error},
                             credential)) {
            detect_token(credential);
            return;
        }
    host_error_set(
        error, "there is no credential \"%s\"; add it with: warren credentials add %s --login USER",
        name, name);
}

void credentials_answer(const char *name, warren_answer *answer, void *request)
{
    [[gnu::cleanup(credential_store_release)]] struct credential_store store = {};
    g_autoptr(GError) error = nullptr;
    warren_credential credential = {.size = sizeof credential, .status = WARREN_OK};
    find_credential(name, &store, &credential, &error);
    if (error)
        credential = (warren_credential){
            .size = sizeof credential, .status = WARREN_ERROR, .error = error->message};
    answer(request, &credential);
}
