#include "wire/openssl/context.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "base/log.h"
#include "wire/tls.h"

/* A connection keeps its context alive, so these can be replaced at any time. */
static SSL_CTX *accepting_context, *connecting_context;

SSL *context_new_connection(bool accepting) {
    SSL_CTX *context = accepting ? accepting_context : connecting_context;
    return context ? SSL_new(context) : NULL;
}

const char *context_take_error(void) {
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (!error) return NULL;
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "unknown TLS error";
}

static bool fail(const char *what, const char *subject) {
    const char *cause = context_take_error();
    log_warning("Failed to %s: %s: %s", what, subject, cause ? cause : "it is not usable");
    return false;
}

static bool refuse(const char *why) {
    log_warning("%s", why);
    return false;
}

typedef struct {
    int least, most;
} version_range;

static bool take_version(slice word, version_range *range) {
    if (slice_is(word, "tlsv1") || slice_is(word, "tlsv1.1")) {
        log_warning("tls-protocols: %.*s is never offered, since it is not safe", SLICE_ARGS(word));
        return true;
    }
    if (!slice_is(word, "tlsv1.2") && !slice_is(word, "tlsv1.3")) return false;
    int version = slice_is(word, "tlsv1.2") ? TLS1_2_VERSION : TLS1_3_VERSION;
    if (!range->least || version < range->least) range->least = version;
    if (version > range->most) range->most = version;
    return true;
}

static bool parse_versions(version_range *range) {
    word_list list = {0};
    bool ok = words_split(&list, slice_of(tls_settings.protocols));
    *range = (version_range){.least = list.count ? 0 : TLS1_2_VERSION};
    for (size_t i = 0; ok && i < list.count; i++) ok = take_version(list.items[i], range);
    words_free(&list);
    return (ok && range->least) || refuse("Invalid tls-protocols specified. Use 'TLSv1.2', 'TLSv1.3' or both.");
}

/* Without this, OpenSSL would ask at the terminal. */
static int give_password(char *into, int room, int writing, void *password) {
    (void)writing;
    size_t size = password ? strlen(password) : 0;
    if (size == 0 || size > (size_t)room) return -1;
    copy_bytes(into, password, size);
    return (int)size;
}

static bool load_identity(SSL_CTX *context, const tls_identity *identity) {
    if (!identity->cert_file[0]) return true;
    SSL_CTX_set_default_passwd_cb(context, give_password);
    if (SSL_CTX_use_certificate_chain_file(context, identity->cert_file) != 1) {
        return fail("load certificate", identity->cert_file);
    }
    SSL_CTX_set_default_passwd_cb_userdata(context, identity->key_password);
    bool loaded = SSL_CTX_use_PrivateKey_file(context, identity->key_file, SSL_FILETYPE_PEM) == 1;
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    /* A key of another algorithm than the certificate's loads without complaint. */
    return (loaded && SSL_CTX_check_private_key(context) == 1) || fail("load private key", identity->key_file);
}

static bool load_authorities(SSL_CTX *context) {
    const char *file = tls_settings.ca_file, *dir = tls_settings.ca_dir;
    if (file[0] && SSL_CTX_load_verify_file(context, file) != 1) return fail("load CA certificates", file);
    if (!dir[0]) return true;
    /* OpenSSL looks into the folder only during handshakes, by when `dir` may be another. */
    char whole[PATH_MAX];
    if (!realpath(dir, whole) || access(whole, X_OK) != 0) ERR_raise(ERR_LIB_SYS, errno);
    return (!ERR_peek_error() && SSL_CTX_load_verify_dir(context, whole) == 1) || fail("load CA certificates", dir);
}

static bool set_common(SSL_CTX *context, const tls_identity *identity, version_range versions) {
    if (!context) return fail("create a context", "TLS");
    /* Without renegotiation, a write never has to read. RESP shows a cut stream by itself. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1); /* one system call for a record, not two */
    SSL_CTX_set_min_proto_version(context, versions.least);
    SSL_CTX_set_max_proto_version(context, versions.most);
    const char *ciphers = tls_settings.ciphers, *suites = tls_settings.ciphersuites;
    if (ciphers[0] && SSL_CTX_set_cipher_list(context, ciphers) != 1) return fail("configure ciphers", ciphers);
    if (suites[0] && SSL_CTX_set_ciphersuites(context, suites) != 1) return fail("configure ciphersuites", suites);
    return load_identity(context, identity) && load_authorities(context);
}

static bool load_dh_parameters(SSL_CTX *context) {
    if (!tls_settings.dh_file[0]) return SSL_CTX_set_dh_auto(context, 1) == 1;
    BIO *file = BIO_new_file(tls_settings.dh_file, "r");
    EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    if (parameters && EVP_PKEY_is_a(parameters, "DH") && SSL_CTX_set0_tmp_dh_pkey(context, parameters) == 1)
        return true;
    EVP_PKEY_free(parameters);
    return fail("load DH params file", tls_settings.dh_file);
}

static bool set_accepting(SSL_CTX *context) {
    if (tls_settings.prefer_server_ciphers) SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_sess_set_cache_size(context, tls_settings.session_cache_size);
    SSL_CTX_set_timeout(context, tls_settings.session_cache_timeout);
    if (!tls_settings.session_caching) {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(context, 0);
    }
    return load_dh_parameters(context);
}

static bool settings_are_complete(void) {
    const tls_setting_values *s = &tls_settings;
    if ((s->port || s->cluster) && !s->own.cert_file[0]) return refuse("No tls-cert-file configured!");
    if (s->own.cert_file[0] && !s->own.key_file[0]) return refuse("No tls-key-file configured!");
    bool verifies = s->replication || s->cluster || s->auth_clients != CERTIFICATE_IGNORED;
    return !verifies || s->ca_file[0] || s->ca_dir[0] ||
           refuse("Either tls-ca-cert-file or tls-ca-cert-dir must be specified when tls-cluster, tls-replication or "
                  "tls-auth-clients are enabled!");
}

/* Half a pair is let be, so that CONFIG SET can give the two in either order. */
static const tls_identity *client_identity(void) {
    const tls_identity *given = &tls_settings.as_client;
    if (given->cert_file[0] && given->key_file[0]) return given;
    if (given->cert_file[0] || given->key_file[0])
        log_warning("tls-client-cert-file and tls-client-key-file have no effect until both are set");
    return &tls_settings.own;
}

static void swap_contexts(SSL_CTX **a, SSL_CTX **b) {
    SSL_CTX *first = *a;
    *a = *b;
    *b = first;
}

bool tls_configure(void) {
    version_range versions;
    if (!settings_are_complete() || !parse_versions(&versions)) return false;
    ERR_clear_error();
    SSL_CTX *accepting = SSL_CTX_new(TLS_server_method()), *connecting = SSL_CTX_new(TLS_client_method());
    bool ok = set_common(accepting, &tls_settings.own, versions) && set_accepting(accepting) &&
              set_common(connecting, client_identity(), versions);
    if (ok) {
        swap_contexts(&accepting, &accepting_context);
        swap_contexts(&connecting, &connecting_context);
    }
    SSL_CTX_free(accepting);
    SSL_CTX_free(connecting);
    return ok;
}
