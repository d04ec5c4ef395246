#include "auth.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

bool auth_init(struct auth *auth)
{
    unsigned char random[TOKEN_LENGTH / 2];
    return RAND_priv_bytes(random, sizeof random) == 1 &&
           OPENSSL_buf2hexstr_ex(auth->token, sizeof auth->token, nullptr, random, sizeof random,
                                 0);
}

/* Any other name that resolves to this machine belongs to a foreign page (DNS rebinding). Any port
 * is accepted, because a tunnel may change it. */
static bool is_loopback_host(const char *host)
{
    return host && g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?$", host,
                                        G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

const char *auth_check_request(const struct auth *auth, struct MHD_Connection *connection,
                               const char *path, const char **rejection_reason)
{
    const char *host = http_get_header(connection, MHD_HTTP_HEADER_HOST);
    const char *origin = http_get_header(connection, MHD_HTTP_HEADER_ORIGIN);
    g_autofree char *own_origin = g_strconcat("http://", host, nullptr);
    if (!is_loopback_host(host))
        *rejection_reason = "the console answers only as 127.0.0.1 or localhost";
    else if (origin && strcmp(origin, own_origin) != 0)
        *rejection_reason = "the console takes no requests from other pages";
    else if (strlen(path) < TOKEN_LENGTH + 2 || path[TOKEN_LENGTH + 1] != '/' ||
             CRYPTO_memcmp(path + 1, auth->token, TOKEN_LENGTH) != 0)
        *rejection_reason =
            "open the whole link that warren ui printed; each start makes a new one";
    else
        return path + TOKEN_LENGTH + 2;
    return nullptr;
}
