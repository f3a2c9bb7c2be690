/* TLS settings and certificates. A wire speaks TLS if its listener or its target says so. */
#pragma once

#include "config/setting.h"
#include "wire/wire.h"

typedef enum { CERTIFICATE_IGNORED, CERTIFICATE_OPTIONAL, CERTIFICATE_REQUIRED } certificate_demand;

typedef struct {
    char *cert_file, *key_file, *key_password;
} tls_identity;

typedef struct {
    int64_t port;
    bool replication; /* links to masters, also Sentinel's links */
    bool cluster;     /* the bus, and MIGRATE */
    bool verify_host;
    tls_identity own, as_client;
    char *ca_file, *ca_dir, *dh_file;
    int auth_clients; /* certificate_demand */
    int names_user;   /* whether a certificate's common name logs its client in */
    char *protocols, *ciphers, *ciphersuites;
    bool prefer_server_ciphers, session_caching;
    int64_t session_cache_size, session_cache_timeout, handshake_timeout;
} tls_setting_values;

extern tls_setting_values tls_settings;
extern setting tls_setting_rows[];

static inline bool tls_is_wanted(void) { return tls_settings.port || tls_settings.replication || tls_settings.cluster; }

/* Reads the files that the settings name, for the connections made from now on. On failure it logs the cause, and
 * what was in use stays. */
bool tls_configure(void);
/* The same for CONFIG SET. It does nothing unless TLS is wanted. */
bool tls_apply_settings(buf *problem);

/* Appends the common name of the peer's certificate. False unless there is one, and it has been verified. */
bool tls_peer_name(const wire *w, buf *name);
