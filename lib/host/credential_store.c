#include "credential_store.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <unistd.h>

#include "macros.h"
#include "secret_file.h"
#include "state_directory.h"
#include "token_grant.h"

#define MAGIC "warren credentials "
#define FORMAT "2\n"
#define FORMAT_1 "1\n"

enum { KEY_SIZE = 32 };

/* All members before `tag` are authenticated as associated data. */
struct file_header {
    char magic[sizeof MAGIC - 1], version[sizeof FORMAT - 1];
    unsigned char key_check[8]; /* distinguishes a wrong key from a damaged file */
    unsigned char nonce[12];
    unsigned char tag[16];
};

/* ---- The key ---- */

static char *get_key_path(void)
{
    const char *override = g_getenv("WARREN_KEY_FILE");
    return override && *override ? g_strdup(override) : state_directory_get_path("credentials.key");
}

static bool write_private_file(const char *path, const void *bytes, size_t size, GError **error)
{
    return g_file_set_contents_full(path, bytes, (gssize)size,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

static bool read_key(struct credential_store *store, GError **error)
{
    g_autofree char *path = get_key_path();
    warren_bytes text;
    size_t size = 0;
    if (!read_secret_file(path, &store->arena, &text))
        return host_error_set_errno(error, "cannot read the credentials' key", path);
    text = secret_as_typed(text);
    const char *hex = arena_copy(&store->arena, text.data, text.size);
    store->key = arena_alloc(&store->arena, KEY_SIZE, 1);
    if (hex && store->key && OPENSSL_hexstr2buf_ex(store->key, KEY_SIZE, &size, hex, '\0') &&
        size == KEY_SIZE)
        return true;
    return host_error_set(error, "%s is not a key: that is 64 hexadecimal digits", path);
}

static bool read_or_create_key(struct credential_store *store, GError **error)
{
    g_autofree char *path = get_key_path();
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return read_key(store, error);
    char *hex = arena_alloc(&store->arena, 2 * KEY_SIZE + 1, 1);
    store->key = arena_alloc(&store->arena, KEY_SIZE, 1);
    if (!hex || !store->key || RAND_priv_bytes(store->key, KEY_SIZE) != 1 ||
        !OPENSSL_buf2hexstr_ex(hex, 2 * KEY_SIZE + 1, nullptr, store->key, KEY_SIZE, '\0'))
        return host_error_set(error, "cannot generate a key for %s", path);
    hex[2 * (size_t)KEY_SIZE] = '\n';
    return write_private_file(path, hex, 2 * KEY_SIZE + 1, error);
}

static bool compute_key_check(const struct credential_store *store, struct file_header *header)
{
    unsigned char mac[EVP_MAX_MD_SIZE];
    if (!EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, store->key, KEY_SIZE,
                   (const unsigned char *)MAGIC, sizeof MAGIC - 1, mac, sizeof mac, nullptr))
        return false;
    memcpy(header->key_check, mac, sizeof header->key_check);
    return true;
}

/* Encrypts or decrypts `content` in place. Encryption writes `header->tag`; decryption verifies
 * it. */
static bool apply_cipher(const struct credential_store *store, struct file_header *header,
                         unsigned char *content, size_t size, bool encrypt)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int output_size;
    bool succeeded =
        cipher &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, store->key, header->nonce, encrypt) &&
        EVP_CipherUpdate(cipher, nullptr, &output_size, (unsigned char *)header,
                         offsetof(struct file_header, tag)) &&
        EVP_CipherUpdate(cipher, content, &output_size, content, (int)size) &&
        (encrypt ||
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, sizeof header->tag, header->tag)) &&
        EVP_CipherFinal_ex(cipher, content, &output_size) &&
        (!encrypt ||
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, sizeof header->tag, header->tag));
    EVP_CIPHER_CTX_free(cipher);
    return succeeded;
}

/* ---- The content: each entry's parts, each after its size in four big-endian bytes ---- */

static bool read_entries(struct credential_store *store, int part_count, const char *cursor,
                         const char *end)
{
    while (cursor < end) {
        struct credential_store_entry entry = {.parts = {[PART_TOKEN_URL] = bytes_from_string(""),
                                                         [PART_SCOPE] = bytes_from_string("")}};
        for (int part = 0; part < part_count; part++) {
            guint32 size;
            if ((size_t)(end - cursor) < sizeof size)
                return false;
            memcpy(&size, cursor, sizeof size);
            entry.parts[part] =
                (warren_bytes){.data = cursor + sizeof size, .size = GUINT32_FROM_BE(size)};
            if (entry.parts[part].size > (size_t)(end - cursor) - sizeof size)
                return false;
            cursor += sizeof size + entry.parts[part].size;
        }
        g_array_append_val(store->entries, entry);
    }
    return true;
}

/* Returns the serialized size. Writes nothing if `content` is null. */
static size_t write_entries(const struct credential_store *store, char *content)
{
    size_t used = 0;
    for (guint i = 0; i < store->entries->len; i++)
        for (int part = 0; part < PART_COUNT; part++) {
            warren_bytes bytes =
                g_array_index(store->entries, struct credential_store_entry, i).parts[part];
            guint32 size = GUINT32_TO_BE((guint32)bytes.size);
            if (content)
                memcpy(mempcpy(content + used, &size, sizeof size), bytes.size ? bytes.data : "",
                       bytes.size);
            used += sizeof size + bytes.size;
        }
    return used;
}

bool credential_store_load(struct credential_store *store, GError **error)
{
    g_autofree char *path = state_directory_get_path("credentials");
    g_autofree char *key = get_key_path();
    warren_bytes file;
    *store = (struct credential_store){
        .entries = g_array_new(false, false, sizeof(struct credential_store_entry))};
    if (!read_secret_file(path, &store->arena, &file)) {
        if (errno == ENOENT)
            return true;
        return host_error_set_errno(error, "cannot read", path);
    }

    struct file_header *header = (struct file_header *)file.data, expected;
    if (file.size < sizeof *header || memcmp(header->magic, MAGIC, sizeof header->magic) != 0)
        return host_error_set(error, "%s is damaged: it is not a credentials file", path);
    bool is_format_1 = memcmp(header->version, FORMAT_1, sizeof header->version) == 0;
    if (!is_format_1 && memcmp(header->version, FORMAT, sizeof header->version) != 0)
        return host_error_set(error, "%s is damaged, or from a newer warren", path);
    if (!read_key(store, error))
        return false;
    if (!compute_key_check(store, &expected) ||
        memcmp(header->key_check, expected.key_check, sizeof expected.key_check) != 0)
        return host_error_set(error, "%s is the wrong key for %s; WARREN_KEY_FILE names another",
                              key, path);
    if (apply_cipher(store, header, (unsigned char *)(header + 1), file.size - sizeof *header,
                     false) &&
        read_entries(store, is_format_1 ? PART_TOKEN_URL : PART_COUNT, (const char *)(header + 1),
                     file.data + file.size))
        return true;
    return host_error_set(error, "%s is damaged: its content has changed since it was written",
                          path);
}

static bool save_store(struct credential_store *store, GError **error)
{
    g_autofree char *path = state_directory_get_path("credentials");
    size_t size = write_entries(store, nullptr);
    if (size > MAX_SECRET_FILE_SIZE / 2)
        return host_error_set(error, "the credentials would be above the limit of %d MiB",
                              MAX_SECRET_FILE_SIZE >> 21);
    if (!store->key && !read_or_create_key(store, error))
        return false;
    struct file_header *header = arena_alloc(&store->arena, sizeof *header + size, 1);
    if (!header)
        return host_error_set(error, "out of memory");
    memcpy(header, MAGIC FORMAT, sizeof header->magic + sizeof header->version);
    write_entries(store, (char *)(header + 1));
    if (!compute_key_check(store, header) || RAND_bytes(header->nonce, sizeof header->nonce) != 1 ||
        !apply_cipher(store, header, (unsigned char *)(header + 1), size, true))
        return host_error_set(error, "cannot encrypt the credentials for %s", path);
    return write_private_file(path, header, sizeof *header + size, error);
}

void credential_store_release(struct credential_store *store)
{
    g_clear_pointer(&store->entries, g_array_unref);
    arena_wipe(&store->arena);
}

struct credential_store_entry *credential_store_find(const struct credential_store *store,
                                                     const char *name)
{
    for (guint i = 0; i < store->entries->len; i++) {
        struct credential_store_entry *entry =
            &g_array_index(store->entries, struct credential_store_entry, i);
        if (bytes_equal_string(entry->parts[PART_NAME], name))
            return entry;
    }
    return nullptr;
}

json_t *credential_store_entry_to_json(const struct credential_store_entry *entry)
{
    const warren_bytes *parts = entry->parts;
    json_t *json =
        json_pack("{ss% ss% ss% sb}", "name", parts[PART_NAME].data, (size_t)parts[PART_NAME].size,
                  "login", parts[PART_LOGIN].data, (size_t)parts[PART_LOGIN].size, "description",
                  parts[PART_DESCRIPTION].data, (size_t)parts[PART_DESCRIPTION].size, "file",
                  parts[PART_FILE].size > 0);
    if (parts[PART_TOKEN_URL].size) {
        json_object_set_new(json, "token-url",
                            json_stringn(parts[PART_TOKEN_URL].data, parts[PART_TOKEN_URL].size));
        json_object_set_new(json, "scope",
                            json_stringn(parts[PART_SCOPE].data, parts[PART_SCOPE].size));
    }
    return json;
}

static bool validate_grant(const struct credential_store_entry *entry, GError **error)
{
    const warren_bytes *parts = entry->parts;
    if (!parts[PART_TOKEN_URL].size)
        return parts[PART_SCOPE].size ? host_error_set(error, "a scope needs a token URL") : true;
    g_autofree char *url = g_strndup(parts[PART_TOKEN_URL].data, parts[PART_TOKEN_URL].size);
    if (!token_url_validate(url, error))
        return false;
    if (!parts[PART_LOGIN].size || !parts[PART_SECRET].size)
        return host_error_set(error, "a token URL needs a client id and a client secret");
    static const char marker[] = "-----BEGIN CERTIFICATE-----";
    if (parts[PART_FILE].size &&
        !memmem(parts[PART_FILE].data, parts[PART_FILE].size, marker, strlen(marker)))
        return host_error_set(error,
                              "with a token URL, the file must hold PEM certificates to trust");
    return true;
}

static bool apply_change(const char *name, const struct credential_store_entry *update,
                         bool *existed, GError **error)
{
    [[gnu::cleanup(credential_store_release)]] struct credential_store store;
    if (!credential_store_load(&store, error))
        return false;
    struct credential_store_entry *entry = credential_store_find(&store, name);
    *existed = entry != nullptr;
    if (!update && !entry)
        return host_error_set(error, "there is no credential \"%s\"", name);
    if (!update)
        g_array_remove_index(
            store.entries,
            (guint)(entry - (struct credential_store_entry *)(void *)store.entries->data));
    else if (!entry)
        g_array_append_vals(store.entries, update, 1);
    else
        for (int part = 0; part < PART_COUNT; part++)
            entry->parts[part] =
                update->parts[part].data ? update->parts[part] : entry->parts[part];
    return (!update || validate_grant(entry ? entry : update, error)) && save_store(&store, error);
}

bool credential_store_change(const char *name, const struct credential_store_entry *update,
                             bool *existed, GError **error)
{
    int lock = state_directory_lock(error);
    if (lock < 0)
        return false;
    bool changed = apply_change(name, update, existed, error);
    close(lock);
    return changed;
}
