#include "wire/tls.h"

tls_setting_values tls_settings;

static const choice demands[] = {
    {"no", CERTIFICATE_IGNORED}, {"yes", CERTIFICATE_REQUIRED}, {"optional", CERTIFICATE_OPTIONAL}, {0}};
static const choice user_fields[] = {{"CN", true}, {"off", false}, {0}};

/* Setting a file's name again reads it again, which is how a renewed certificate comes into use. */
bool tls_apply_settings(buf *problem) {
    if (!tls_is_wanted() || tls_configure()) return true;
    buf_add_text(problem, "ERR Unable to update TLS configuration. Check server logs.");
    return false;
}

#define LIVE .traits = AFTER_5_0, .apply = tls_apply_settings
#define NAMED(field) SETTING_TEXT(text, &tls_settings.field, ""), LIVE
#define PASSWORD(field)                                                                                                \
    SETTING_TEXT(text, &tls_settings.field, ""), .traits = AFTER_5_0 | SECRET, .apply = tls_apply_settings

setting tls_setting_rows[] = {
    {"tls-port", SETTING_NUMBER(integer, &tls_settings.port, "0", 0, UINT16_MAX), .traits = AFTER_5_0,
     .stage = APPLY_LATE},
    {"tls-replication", SETTING_FLAG(&tls_settings.replication, "no"), LIVE},
    {"tls-cluster", SETTING_FLAG(&tls_settings.cluster, "no"), LIVE},
    {"tls-cert-file", NAMED(own.cert_file)},
    {"tls-key-file", NAMED(own.key_file)},
    {"tls-key-file-pass", PASSWORD(own.key_password)},
    {"tls-client-cert-file", NAMED(as_client.cert_file)},
    {"tls-client-key-file", NAMED(as_client.key_file)},
    {"tls-client-key-file-pass", PASSWORD(as_client.key_password)},
    {"tls-ca-cert-file", NAMED(ca_file)},
    {"tls-ca-cert-dir", NAMED(ca_dir)},
    {"tls-dh-params-file", NAMED(dh_file)},
    {"tls-auth-clients", SETTING_CHOICE(&tls_settings.auth_clients, "yes", demands), LIVE},
    {"tls-auth-clients-user", SETTING_CHOICE(&tls_settings.names_user, "off", user_fields), .traits = AFTER_5_0},
    {"tls-protocols", SETTING_TEXT(word_list, &tls_settings.protocols, ""), LIVE},
    {"tls-ciphers", NAMED(ciphers)},
    {"tls-ciphersuites", NAMED(ciphersuites)},
    {"tls-prefer-server-ciphers", SETTING_FLAG(&tls_settings.prefer_server_ciphers, "no"), LIVE},
    {"tls-session-caching", SETTING_FLAG(&tls_settings.session_caching, "yes"), LIVE},
    {"tls-session-cache-size", SETTING_NUMBER(integer, &tls_settings.session_cache_size, "20480", 0, INT32_MAX), LIVE},
    {"tls-session-cache-timeout", SETTING_NUMBER(integer, &tls_settings.session_cache_timeout, "300", 0, INT32_MAX),
     .unit = SECOND, LIVE},
    {"tls-verify-host", SETTING_FLAG(&tls_settings.verify_host, "no")},
    {"tls-handshake-timeout", SETTING_NUMBER(integer, &tls_settings.handshake_timeout, "10", 1, INT32_MAX),
     .unit = SECOND},
    {0},
};
