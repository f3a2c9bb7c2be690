/* BUILD_TLS=no. No setting can ask for TLS, so no wire ever has a session. */
#include "base/log.h"
#include "base/panic.h"
#include "wire/inside.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static const char absent[] = "This server was built with BUILD_TLS=no, so tls-port, tls-replication and tls-cluster "
                             "must be off";

bool tls_configure(void) {
    log_warning("%s", absent);
    return false;
}

bool tls_peer_name(const wire *w, buf *name) { return false; }
void tls_accept(wire *w, certificate_demand demand) { wire_break(w, absent); }
void tls_connect(wire *w, const char *host) { wire_break(w, absent); }

unsigned tls_handshake_needs(const wire *w) { panic("%s", absent); }
void tls_handshake_step(wire *w) { panic("%s", absent); }
void tls_moved(wire *w) { panic("%s", absent); }
void tls_end(wire *w) { panic("%s", absent); }
ssize_t tls_read(wire *w, char *into, size_t room) { panic("%s", absent); }
ssize_t tls_write(wire *w, slice bytes) { panic("%s", absent); }
bool tls_holds_input(const wire *w) { panic("%s", absent); }
bool tls_watch(wire *w) { panic("%s", absent); }
void tls_call_handler(wire *w, unsigned events) { panic("%s", absent); }

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
