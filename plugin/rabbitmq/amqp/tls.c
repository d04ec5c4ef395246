#include "tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include "certificates.h"

enum { READ_AHEAD = 128 << 10 };

struct tls {
    SSL *ssl;
    BIO_METHOD *socket_method;
    int fd;
    bool has_buffered; /* the last read may have left bytes in OpenSSL's buffer */
};

/* ---- OpenSSL's own socket BIO would raise SIGPIPE in the host ---- */

static int retry_if_blocked(BIO *bio, ssize_t count, int direction)
{
    BIO_clear_retry_flags(bio);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return (int)count;
}

static int socket_read(BIO *bio, char *data, int size)
{
    const struct tls *tls = BIO_get_data(bio);
    return retry_if_blocked(bio, recv(tls->fd, data, (size_t)size, 0), BIO_FLAGS_READ);
}

static int socket_write(BIO *bio, const char *data, int size)
{
    const struct tls *tls = BIO_get_data(bio);
    return retry_if_blocked(bio, send(tls->fd, data, (size_t)size, MSG_NOSIGNAL), BIO_FLAGS_WRITE);
}

static long socket_control(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

static bool attach_socket(struct tls *tls)
{
    BIO_METHOD *method = tls->socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "warren socket");
    if (!method || !BIO_meth_set_read(method, socket_read) ||
        !BIO_meth_set_write(method, socket_write) || !BIO_meth_set_ctrl(method, socket_control))
        return false;
    BIO *bio = BIO_new(method);
    if (!bio)
        return false;
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    return true;
}

/* ---- Errors ---- */

static bool fail_verification(long result, struct error *error)
{
    const char *description = X509_verify_cert_error_string(result);
    switch (result) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return error_set(error, ERROR_PERMANENT, "url",
                         "the broker's certificate is for another name: %s", description);
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return error_set(error, ERROR_PERMANENT, "url",
                         "the broker must renew its certificate, or this clock is wrong: %s",
                         description);
    default:
        return error_set(error, ERROR_PERMANENT, "truststore",
                         "the broker's certificate is not trusted: %s", description);
    }
}

static bool fail_tls(const struct tls *tls, struct error *error)
{
    int system_error = errno;
    unsigned long code = ERR_peek_error();
    const char *description = ERR_reason_error_string(code);
    int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
    ERR_clear_error();

    if (SSL_get_verify_result(tls->ssl) != X509_V_OK)
        return fail_verification(SSL_get_verify_result(tls->ssl), error);
    switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
        return error_set(
            error, ERROR_PERMANENT, "tls",
            "this port does not speak TLS: turn tls off, or use the broker's TLS port");
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
        return error_set(error, ERROR_PERMANENT, "tls",
                         "the broker does not offer TLS 1.2 or later");
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        return error_set(error, ERROR_PERMANENT, "keystore",
                         "the broker requires a client certificate that it trusts: %s",
                         description);
    default:
        errno = system_error;
        if (!description && system_error)
            return error_set(error, ERROR_TRANSIENT, nullptr, "%m");
        return error_set(error, ERROR_TRANSIENT, nullptr, "%s",
                         description ? description : "the peer closed the connection");
    }
}

/* The poll events that OpenSSL waits for after a call that returned `result`; 0 on an error. */
static short get_awaited_events(const struct tls *tls, int result)
{
    int error = SSL_get_error(tls->ssl, result);
    return (short)(error == SSL_ERROR_WANT_READ    ? POLLIN
                   : error == SSL_ERROR_WANT_WRITE ? POLLOUT
                                                   : 0);
}

/* ---- Setting up ---- */

struct tls *tls_new(const struct connection_config *broker, struct event_queue *event_queue,
                    struct poller *poller, struct error *error)
{
    struct tls *tls = calloc(1, sizeof *tls);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    bool is_created = false;
    error_set_no_memory(error);
    if (tls && context &&
        certificates_load(context, &broker->certificates, event_queue, poller, error)) {
        if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
        if (broker->verify_depth >= 0)
            SSL_CTX_set_verify_depth(context, broker->verify_depth);
        SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
        SSL_CTX_set_mode(context,
                         SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
        SSL_CTX_set_read_ahead(context, 1);
        SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
        tls->ssl = SSL_new(context);
        is_created = tls->ssl && attach_socket(tls);
        if (!is_created)
            error_set_no_memory(error);
    }
    SSL_CTX_free(context);
    ERR_clear_error();
    if (is_created)
        return tls;
    tls_free(tls);
    return nullptr;
}

static bool set_expected_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host))
        return true;
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(ssl, host);
}

bool tls_handshake(struct tls *tls, int fd, const char *host, struct poller *poller, usec deadline,
                   struct error *error)
{
    tls->fd = fd;
    if (!set_expected_host(tls->ssl, host))
        return fail_tls(tls, error);
    for (;;) {
        ERR_clear_error();
        errno = 0;
        int result = SSL_connect(tls->ssl);
        if (result == 1) {
            tls->has_buffered = true;
            return true;
        }
        short events = get_awaited_events(tls, result);
        if (!events)
            return fail_tls(tls, error);
        if (!poller_wait_for_fd(poller, fd, events, deadline, error))
            return false;
    }
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    BIO_meth_free(tls->socket_method);
    free(tls);
}

void tls_describe(const struct tls *tls, char *text, size_t size)
{
    const X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    char subject[256] = "", expiry[32] = "?";
    struct tm end;
    X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof subject);
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end))
        strftime(expiry, sizeof expiry, "%Y-%m-%d", &end);
    snprintf(text, size, "%s, certificate %s, expires %s", SSL_get_version(tls->ssl),
             subject + (*subject == '/'), expiry);
}

/* ---- I/O; each OpenSSL call transfers at most one record ---- */

ssize_t tls_read(struct tls *tls, char *data, size_t size, struct error *error)
{
    size_t total = 0, count;
    errno = 0;
    ERR_clear_error(); /* SSL_get_error would report an error that is left from another call */
    while (total < size && SSL_read_ex(tls->ssl, data + total, size - total, &count))
        total += count;
    tls->has_buffered = total == size;
    if (tls->has_buffered || get_awaited_events(tls, 0))
        return (ssize_t)total;
    fail_tls(tls, error);
    /* The bytes before the error may contain its cause. The next read returns the error again. */
    tls->has_buffered = total > 0;
    return total ? (ssize_t)total : -1;
}

ssize_t tls_write(struct tls *tls, const char *data, size_t size, struct error *error)
{
    size_t total = 0, count;
    errno = 0;
    ERR_clear_error(); /* SSL_get_error would report an error that is left from another call */
    while (total < size && SSL_write_ex(tls->ssl, data + total, size - total, &count))
        total += count;
    if (total == size || get_awaited_events(tls, 0))
        return (ssize_t)total;
    fail_tls(tls, error);
    return -1;
}

bool tls_has_buffered(const struct tls *tls)
{
    return tls->has_buffered;
}
