/* Loads truststores and keystores, from files or through the host. */
#pragma once

#include <openssl/ssl.h>

#include "event_queue.h"
#include "settings.h"

/* A truststore or a keystore. Each member may be null. */
struct certificate_store {
    const char *path, *passphrase, *credential;
    const char *key_path; /* of a private key that is not in the keystore */
};

struct certificate_config {
    struct certificate_store truststore, keystore;
};

/* Reads the settings truststore, keystore, keystore-key, and each store's -password and
 * -credential. */
struct certificate_config certificate_config_read(const struct settings *settings);

/* Read on every connect, so a renewed certificate needs no restart. */
bool certificates_load(SSL_CTX *context, const struct certificate_config *config,
                       struct event_queue *event_queue, struct poller *poller, struct error *error);
/* Sets `pem`, in `arena`, to the certificates of the truststore. Its data is null if there is none.
 */
bool certificates_export_truststore(const struct certificate_config *config,
                                    struct event_queue *event_queue, struct poller *poller,
                                    struct arena *arena, warren_bytes *pem, struct error *error);
