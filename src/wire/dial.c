#include "wire/dial.h"

#include <errno.h>

#include "base/mem.h"
#include "wire/inside.h"
#include "wire/listener.h"
#include "wire/lookup.h"

typedef struct dial {
    wire *wire;
    lookup lookup;
    host_addresses found;
    size_t tried;
    int port;
    char *source;
    char *tls_host; /* NULL for a plain connection */
} dial;

const char *wire_usual_source(void) {
    return settings.bind_source_addr[0] ? settings.bind_source_addr : listener_first_address();
}

void dial_moved(wire *w) { w->dial->wire = w; }

void dial_end(wire *w) {
    lookup_cancel(&w->dial->lookup);
    mem_free(w->dial->source);
    mem_free(w->dial->tls_host);
    mem_free(w->dial);
    w->dial = NULL;
}

/* `cause` is why the attempt before failed. */
static void try_next_address(wire *w, const char *cause) {
    dial *d = w->dial;
    loop_close(&w->watch);
    while (d->tried < d->found.count) {
        w->watch.fd = socket_connect(d->found.ip[d->tried++], d->port, d->source);
        if (w->watch.fd >= 0) return;
        cause = strerror(errno);
    }
    wire_break(w, cause);
}

void dial_step(wire *w) {
    int error = socket_pending_error(w->watch.fd);
    if (error) {
        try_next_address(w, strerror(error));
        return;
    }
    socket_set_nodelay(w->watch.fd, true);
    if (w->keepalive) socket_set_keepalive(w->watch.fd, w->keepalive);
    w->state = WIRE_PLAIN;
    if (w->dial->tls_host) tls_connect(w, w->dial->tls_host);
    if (w->dial) dial_end(w);
}

static void looked_up(lookup *l, const host_addresses *found) {
    dial *d = container_of(l, dial, lookup);
    wire *w = d->wire;
    d->found = *found;
    try_next_address(w, found->problem);
    wire_settle(w);
}

static dial *begin(wire *w, const wire_target *to, wire_handler *ready) {
    wire_begin(w, ready);
    w->dial = mem_alloc(sizeof *w->dial);
    *w->dial = (dial){
        .wire = w, .lookup.done = looked_up, .port = to->port, .source = to->source ? mem_strdup(to->source) : NULL};
    if (to->tls) w->dial->tls_host = mem_strdup(to->host);
    return w->dial;
}

static bool look_up_and_try(wire *w, const char *host) {
    socket_look_up(host, &w->dial->found);
    try_next_address(w, w->dial->found.problem);
    return !wire_has_failed(w);
}

bool wire_connect(wire *w, const wire_target *to, wire_handler *ready) {
    dial *d = begin(w, to, ready);
    if (socket_is_ip(to->host)) return look_up_and_try(w, to->host) && wire_watch(w);
    if (!lookup_start(&d->lookup, to->host)) wire_break(w, strerror(errno));
    return !wire_has_failed(w);
}

bool wire_connect_blocking(wire *w, const wire_target *to) {
    begin(w, to, NULL);
    return look_up_and_try(w, to->host);
}
