/* One connection's TLS. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "ds/chain.h"
#include "os/timer.h"
#include "wire/inside.h"
#include "wire/openssl/context.h"

typedef struct tls_session {
    wire *wire;
    SSL *ssl;
    timer deadline; /* of the handshake */
    chain link;
    unsigned handshake_needs;
    bool holds_input; /* a read gives something, although the socket may be empty */
    ssize_t outcome;  /* WIRE_ENDED or WIRE_FAILED, once that is all that reads give */
} tls_session;

/* Failures */

/* Sorts out a call that moved nothing. */
static ssize_t later_or_over(tls_session *s, int result) {
    int system_error = errno, kind = SSL_get_error(s->ssl, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) return WIRE_LATER;
    const char *cause = context_take_error();
    if (kind == SSL_ERROR_ZERO_RETURN) return s->outcome = WIRE_ENDED;
    long verdict = SSL_get_verify_result(s->ssl);
    if (verdict != X509_V_OK) cause = X509_verify_cert_error_string(verdict);
    s->wire->problem = cause || !system_error ? cause : strerror(system_error);
    return s->outcome = WIRE_FAILED;
}

/* SSL_get_error goes by the thread's pending errors, which another user of OpenSSL may have left. */
static void forget_old_errors(void) {
    if (unlikely(ERR_peek_error())) ERR_clear_error();
}

/* The handshake */

static void fail_handshake(wire *w, const char *cause) {
    static int64_t warned_at;
    if (cause && SSL_is_server(w->tls->ssl) && (uint64_t)(clock_now() - warned_at) >= 1000) {
        socket_address peer = wire_peer(w);
        log_warning("Error accepting a client connection: %s (addr=%s:%d)", cause, peer.ip, peer.port);
        warned_at = clock_now();
    }
    wire_break(w, cause ? cause : "connection lost in the TLS handshake");
}

static void time_out(timer *t) {
    wire *w = container_of(t, tls_session, deadline)->wire;
    fail_handshake(w, "the TLS handshake took longer than tls-handshake-timeout");
    wire_settle(w);
}

static SSL *begin(wire *w, bool accepting) {
    SSL *ssl = context_new_connection(accepting);
    if (!ssl || SSL_set_fd(ssl, w->watch.fd) != 1) {
        const char *cause = context_take_error();
        SSL_free(ssl);
        wire_break(w, cause ? cause : "TLS is not configured");
        return NULL;
    }
    w->tls = mem_alloc(sizeof *w->tls);
    *w->tls = (tls_session){
        .wire = w, .ssl = ssl, .deadline.fire = time_out, .handshake_needs = accepting ? LOOP_READ : LOOP_WRITE};
    w->state = WIRE_HANDSHAKING;
    timer_after(&w->tls->deadline, tls_settings.handshake_timeout * 1000);
    return ssl;
}

void tls_accept(wire *w, certificate_demand demand) {
    SSL *ssl = begin(w, true);
    if (!ssl) return;
    SSL_set_accept_state(ssl);
    /* So that a session from a port that asks for less cannot be resumed here. */
    SSL_set_session_id_context(ssl, &(unsigned char){(unsigned char)demand}, 1);
    if (demand == CERTIFICATE_IGNORED) return;
    SSL_set_verify(ssl, SSL_VERIFY_PEER | (demand == CERTIFICATE_REQUIRED ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), NULL);
}

void tls_connect(wire *w, const char *host) {
    SSL *ssl = begin(w, false);
    if (!ssl) return;
    SSL_set_connect_state(ssl);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    if (!socket_is_ip(host)) SSL_set_tlsext_host_name(ssl, host);
    if (tls_settings.verify_host && (!host[0] || SSL_set1_host(ssl, host) != 1))
        wire_break(w, "no certificate can name that host");
}

unsigned tls_handshake_needs(const wire *w) { return w->tls->handshake_needs; }

void tls_handshake_step(wire *w) {
    tls_session *s = w->tls;
    forget_old_errors();
    errno = 0;
    int result = SSL_do_handshake(s->ssl);
    if (result == 1) {
        timer_cancel(&s->deadline);
        s->holds_input = SSL_has_pending(s->ssl);
        w->state = WIRE_SECURE;
    } else if (later_or_over(s, result) == WIRE_LATER) {
        s->handshake_needs = SSL_want_write(s->ssl) ? LOOP_WRITE : LOOP_READ;
    } else {
        s->outcome = WIRE_FAILED;
        fail_handshake(w, w->problem);
    }
}

bool tls_peer_name(const wire *w, buf *name) {
    if (w->state != WIRE_SECURE || SSL_get_verify_result(w->tls->ssl) != X509_V_OK) return false;
    const X509 *certificate = SSL_get0_peer_certificate(w->tls->ssl);
    const X509_NAME *subject = certificate ? X509_get_subject_name(certificate) : NULL;
    int at = subject ? X509_NAME_get_index_by_NID(subject, NID_commonName, -1) : -1;
    unsigned char *text;
    int size = at < 0 ? -1 : ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    if (size < 0) return false;
    buf_add(name, text, (size_t)size);
    OPENSSL_free(text);
    return true;
}

void tls_moved(wire *w) { w->tls->wire = w; }

void tls_end(wire *w) {
    tls_session *s = w->tls;
    if (w->state == WIRE_SECURE && s->outcome != WIRE_FAILED) SSL_shutdown(s->ssl);
    SSL_free(s->ssl);
    forget_old_errors();
    timer_cancel(&s->deadline);
    chain_remove(&s->link);
    mem_free(s);
    w->tls = NULL;
}

/* Bytes */

ssize_t tls_read(wire *w, char *into, size_t room) {
    tls_session *s = w->tls;
    if (unlikely(s->outcome)) return s->outcome;
    forget_old_errors();
    size_t total = 0, got;
    do {
        if (SSL_read_ex(s->ssl, into + total, room - total, &got) != 1) {
            ssize_t outcome = later_or_over(s, 0);
            s->holds_input = outcome != WIRE_LATER;
            return total ? (ssize_t)total : outcome;
        }
        total += got;
        s->holds_input = SSL_has_pending(s->ssl);
        /* Another record nearly always follows a full one. */
    } while (total < room && (s->holds_input || got == SSL3_RT_MAX_PLAIN_LENGTH));
    return (ssize_t)total;
}

ssize_t tls_write(wire *w, slice bytes) {
    tls_session *s = w->tls;
    if (unlikely(s->outcome == WIRE_FAILED)) return WIRE_FAILED;
    forget_old_errors();
    size_t total = 0;
    for (size_t sent; total < bytes.len; total += sent) {
        if (SSL_write_ex(s->ssl, bytes.ptr + total, bytes.len - total, &sent) == 1) continue;
        if (later_or_over(s, 0) == WIRE_LATER) break;
        return s->outcome = WIRE_FAILED;
    }
    return (ssize_t)total;
}

bool tls_holds_input(const wire *w) { return w->tls->holds_input; }

/* Input that epoll cannot see, since OpenSSL has taken it from the socket. An eventfd stands in for all such sockets.
 */

static chain overlooked;

/* In this order, since a wire that wants nothing may be in the hands of another thread. */
static bool is_overlooked(const tls_session *s) { return (s->wire->wants & LOOP_READ) && s->holds_input; }

static void serve_overlooked(loop_watch *watch, unsigned events) {
    (void)events;
    eventfd_t count;
    eventfd_read(watch->fd, &count);
    chain batch = {0};
    for (chain *link; (link = chain_pop(&overlooked));) chain_append(&batch, link);
    for (chain *link; (link = chain_pop(&batch));) {
        tls_session *s = container_of(link, tls_session, link);
        if (is_overlooked(s)) tls_call_handler(s->wire, LOOP_READ);
    }
}

static loop_watch reminder = {.fd = -1, .ready = serve_overlooked};

bool tls_watch(wire *w) {
    if (unlikely(!reminder.interest)) {
        if (reminder.fd < 0) reminder.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (reminder.fd < 0 || !loop_try_interest(&reminder, LOOP_READ)) return false;
    }
    if (!is_overlooked(w->tls)) return true;
    if (chain_is_empty(&overlooked)) eventfd_write(reminder.fd, 1);
    chain_remove(&w->tls->link);
    chain_append(&overlooked, &w->tls->link);
    return true;
}

/* A session that the handler ends leaves the list, which is how this learns that it is gone. */
void tls_call_handler(wire *w, unsigned events) {
    chain running = {0};
    chain_remove(&w->tls->link);
    chain_append(&running, &w->tls->link);
    w->ready(w, events);
    chain *left = chain_pop(&running);
    if (left) tls_watch(container_of(left, tls_session, link)->wire);
}
