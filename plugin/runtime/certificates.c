#include "certificates.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/store.h>
#include <openssl/ui.h>
#include <sys/stat.h>
#include <unistd.h>

#include "value.h"

enum { MAX_STORE_SIZE = 16 << 20 };

/* A store's bytes, and the settings that an error about them names. */
struct source {
    const char *setting, *passphrase_setting, *credential_setting;
    const char *label;
    struct credential credential_data; /* `secret` is the passphrase */
    bool needs_passphrase;             /* OpenSSL has requested it */
};

struct contents {
    STACK_OF(X509) * certificates;
    EVP_PKEY *key;
};

struct certificate_config certificate_config_read(const struct settings *settings)
{
    return (struct certificate_config){
        .truststore = {.path = settings_get_text(settings, "truststore"),
                       .passphrase = settings_get_text(settings, "truststore-password"),
                       .credential = settings_get_text(settings, "truststore-credential")},
        .keystore = {.path = settings_get_text(settings, "keystore"),
                     .passphrase = settings_get_text(settings, "keystore-password"),
                     .credential = settings_get_text(settings, "keystore-credential"),
                     .key_path = settings_get_text(settings, "keystore-key")}};
}

static void source_release(struct source *source)
{
    arena_wipe(&source->credential_data.arena);
}

static void contents_release(struct contents *contents)
{
    sk_X509_pop_free(contents->certificates, X509_free);
    EVP_PKEY_free(contents->key);
}

static bool read_file(struct source *source, const char *path, struct error *error)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(error, ERROR_PERMANENT, source->setting, "cannot read %s: %m", path);
    bool is_valid_file =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MAX_STORE_SIZE;
    char *bytes = is_valid_file
                      ? arena_alloc(&source->credential_data.arena, (size_t)status.st_size + 1, 1)
                      : nullptr;
    ssize_t size = bytes ? read(fd, bytes, (size_t)status.st_size) : -1;
    close(fd);
    source->credential_data.file = (warren_bytes){.data = bytes, .size = (uint64_t)MAX(size, 0)};
    if (size >= 0)
        return true;
    return error_set(error, ERROR_PERMANENT, source->setting,
                     "%s is not a readable file of at most 16 MiB", path);
}

static bool load_source(struct source *source, const struct certificate_store *store,
                        struct event_queue *event_queue, struct poller *poller, struct error *error)
{
    source->label = store->path ? store->path : store->credential;
    if (store->passphrase)
        source->credential_data.secret = bytes_from_string(store->passphrase);
    if (store->credential) {
        source->passphrase_setting = source->credential_setting;
        if (!event_queue_lookup_credential(event_queue, poller, source->credential_setting,
                                           store->credential, NEVER, &source->credential_data,
                                           error))
            return false;
    }
    if (store->path)
        return read_file(source, store->path, error);
    source->setting = source->credential_setting;
    if (!source->credential_data.file.size)
        return error_set(error, ERROR_PERMANENT, source->setting,
                         "the credential \"%s\" holds no file", store->credential);
    return true;
}

static int copy_passphrase(char *buffer, int size, int, void *argument)
{
    struct source *source = argument;
    warren_bytes passphrase = source->credential_data.secret;
    source->needs_passphrase = true;
    if (!passphrase.size || passphrase.size > (uint64_t)size)
        return -1;
    memcpy(buffer, passphrase.data, passphrase.size);
    return (int)passphrase.size;
}

static void read_store_objects(OSSL_STORE_CTX *store, struct contents *contents)
{
    /* Skips unreadable objects. The limit ends the loop if OpenSSL cannot advance past one. */
    for (int failures = 0; failures < 100 && !OSSL_STORE_eof(store);) {
        OSSL_STORE_INFO *item = OSSL_STORE_load(store);
        int type = item ? OSSL_STORE_INFO_get_type(item) : 0;
        failures += !item;
        if (type == OSSL_STORE_INFO_CERT)
            X509_add_cert(contents->certificates, OSSL_STORE_INFO_get0_CERT(item),
                          X509_ADD_FLAG_UP_REF);
        else if (type == OSSL_STORE_INFO_PKEY && !contents->key)
            contents->key = OSSL_STORE_INFO_get1_PKEY(item);
        OSSL_STORE_INFO_free(item);
    }
}

/* Returns the cipher of the first encrypted part of a PKCS#12 file, if the passphrase is right. */
static const char *find_pkcs12_cipher(const struct credential *store)
{
    const unsigned char *bytes = (const unsigned char *)store->file.data;
    PKCS12 *archive = d2i_PKCS12(nullptr, &bytes, (long)store->file.size);
    bool is_authentic =
        archive && PKCS12_verify_mac(archive, store->secret.size ? store->secret.data : "",
                                     (int)store->secret.size);
    STACK_OF(PKCS7) *parts = is_authentic ? PKCS12_unpack_authsafes(archive) : nullptr;
    const char *cipher = nullptr;
    for (int i = 0; !cipher && i < sk_PKCS7_num(parts); i++) {
        const PKCS7 *part = sk_PKCS7_value(parts, i);
        if (PKCS7_type_is_encrypted(part) && part->d.encrypted)
            cipher = OBJ_nid2ln(OBJ_obj2nid(part->d.encrypted->enc_data->algorithm->algorithm));
    }
    sk_PKCS7_pop_free(parts, PKCS7_free);
    PKCS12_free(archive);
    ERR_clear_error();
    return cipher;
}

/* Explains why `source` yielded no `object`. */
static bool fail_missing_object(const struct source *source, const char *object,
                                bool has_certificate, struct error *error)
{
    warren_bytes file = source->credential_data.file;
    if (file.size >= 4 &&
        (!memcmp(file.data, "\xFE\xED\xFE\xED", 4) || !memcmp(file.data, "\xCE\xCE\xCE\xCE", 4)))
        return error_set(error, ERROR_PERMANENT, source->setting,
                         "%s is a Java keystore (JKS). Convert it with: keytool -importkeystore "
                         "-srckeystore FILE -destkeystore FILE.p12 -deststoretype PKCS12",
                         source->label);
    const char *cipher = has_certificate ? nullptr : find_pkcs12_cipher(&source->credential_data);
    if (cipher)
        return error_set(error, ERROR_PERMANENT, source->setting,
                         "%s is encrypted with the legacy cipher %s. Convert it with: openssl "
                         "pkcs12 -legacy -in FILE -out FILE.pem",
                         source->label, cipher);
    if (source->needs_passphrase)
        return error_set(
            error, ERROR_PERMANENT, source->passphrase_setting, "%s %s", source->label,
            source->credential_data.secret.size
                ? "cannot be decrypted: the passphrase is wrong, or the cipher is too old"
                : "needs a passphrase");
    return error_set(error, ERROR_PERMANENT, source->setting,
                     "%s holds no %s in PEM, DER or PKCS#12 form", source->label, object);
}

/* Adds what it can read to `contents`. */
static void parse_store(struct source *source, struct contents *contents)
{
    warren_bytes file = source->credential_data.file;
    BIO *bytes = BIO_new_mem_buf(file.data, (int)file.size);
    UI_METHOD *prompt = UI_UTIL_wrap_read_pem_callback(copy_passphrase, 0);
    if (!contents->certificates)
        contents->certificates = sk_X509_new_null();
    OSSL_STORE_CTX *store = nullptr;
    if (bytes && prompt && contents->certificates)
        store = OSSL_STORE_attach(bytes, "file", nullptr, nullptr, prompt, source, nullptr, nullptr,
                                  nullptr);
    if (store)
        read_store_objects(store, contents);
    OSSL_STORE_close(store);
    UI_destroy_method(prompt);
    BIO_free(bytes);
    ERR_clear_error();
}

static bool load_certificates(struct source *source, const struct certificate_store *store,
                              struct event_queue *event_queue, struct poller *poller,
                              struct contents *contents, struct error *error)
{
    if (!load_source(source, store, event_queue, poller, error))
        return false;
    parse_store(source, contents);
    if (sk_X509_num(contents->certificates) > 0)
        return true;
    return fail_missing_object(source, "certificate", false, error);
}

/* Leaves `contents` empty if there is no truststore. */
static bool load_truststore(const struct certificate_config *config,
                            struct event_queue *event_queue, struct poller *poller,
                            struct contents *contents, struct error *error)
{
    [[gnu::cleanup(source_release)]] struct source source = {
        .setting = "truststore",
        .passphrase_setting = "truststore-password",
        .credential_setting = "truststore-credential"};
    return (!config->truststore.path && !config->truststore.credential) ||
           load_certificates(&source, &config->truststore, event_queue, poller, contents, error);
}

static bool load_private_key(struct source *source, const char *key_path, struct contents *contents,
                             struct error *error)
{
    if (key_path) {
        EVP_PKEY_free(contents->key);
        contents->key = nullptr;
        source->setting = "keystore-key";
        source->label = key_path;
        source->needs_passphrase = false;
        if (!read_file(source, key_path, error))
            return false;
        parse_store(source, contents);
    }
    if (contents->key)
        return true;
    return fail_missing_object(source, "private key", true, error);
}

static bool add_trust_anchors(SSL_CTX *context, const struct contents *contents)
{
    X509_STORE *trusted = SSL_CTX_get_cert_store(context);
    /* Every certificate is a trust anchor, root or not, as in a Java truststore. */
    bool added = X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);
    for (int i = 0; added && i < sk_X509_num(contents->certificates); i++)
        added = X509_STORE_add_cert(trusted, sk_X509_value(contents->certificates, i));
    return added;
}

static bool set_client_certificate(SSL_CTX *context, struct contents *contents)
{
    for (int i = 0; i < sk_X509_num(contents->certificates); i++) {
        X509 *certificate = sk_X509_value(contents->certificates, i);
        if (!X509_check_private_key(certificate, contents->key))
            continue;
        sk_X509_delete(contents->certificates, i);
        bool is_set = SSL_CTX_use_cert_and_key(context, certificate, contents->key,
                                               contents->certificates, 1);
        X509_free(certificate);
        return is_set;
    }
    return false;
}

bool certificates_load(SSL_CTX *context, const struct certificate_config *config,
                       struct event_queue *event_queue, struct poller *poller, struct error *error)
{
    [[gnu::cleanup(source_release)]] struct source keystore = {
        .setting = "keystore",
        .passphrase_setting = "keystore-password",
        .credential_setting = "keystore-credential"};
    [[gnu::cleanup(contents_release)]] struct contents trusted = {};
    [[gnu::cleanup(contents_release)]] struct contents client = {};

    if (!load_truststore(config, event_queue, poller, &trusted, error))
        return false;
    if (!trusted.certificates)
        SSL_CTX_set_default_verify_paths(context);
    else if (!add_trust_anchors(context, &trusted))
        return error_set_no_memory(error);

    if (!config->keystore.path && !config->keystore.credential)
        return true;
    if (!load_certificates(&keystore, &config->keystore, event_queue, poller, &client, error) ||
        !load_private_key(&keystore, config->keystore.key_path, &client, error))
        return false;
    if (!set_client_certificate(context, &client))
        return error_set(error, ERROR_PERMANENT, keystore.setting,
                         "in %s, the private key matches no certificate, or is too weak",
                         keystore.label);
    return true;
}

bool certificates_export_truststore(const struct certificate_config *config,
                                    struct event_queue *event_queue, struct poller *poller,
                                    struct arena *arena, warren_bytes *pem, struct error *error)
{
    [[gnu::cleanup(contents_release)]] struct contents trusted = {};
    *pem = (warren_bytes){};
    if (!load_truststore(config, event_queue, poller, &trusted, error))
        return false;
    if (!trusted.certificates)
        return true;
    BIO *output = BIO_new(BIO_s_mem());
    bool is_written = output != nullptr;
    for (int i = 0; is_written && i < sk_X509_num(trusted.certificates); i++)
        is_written = PEM_write_bio_X509(output, sk_X509_value(trusted.certificates, i));
    if (is_written) {
        char *text;
        pem->size = (uint64_t)BIO_get_mem_data(output, &text);
        pem->data = arena_copy(arena, text, pem->size);
    }
    BIO_free(output);
    return pem->data ? true : error_set_no_memory(error);
}
