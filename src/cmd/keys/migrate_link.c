#include "cmd/keys/migrate_link.h"

#include "base/clock.h"
#include "base/mem.h"
#include "cmd/keys/migrate.h"
#include "wire/dial.h"
#include "wire/tls.h"

enum {
    MOST_LINKS = 64,
    IDLE_LIMIT_US = 10000000,
    READ_SIZE = 16 << 10,
    LONGEST_REPLY = 64 << 10,
    MOST_INPUT = 64 << 20
};

static migrate_link links[MOST_LINKS];
static size_t link_count;

size_t migrate_cached_sockets(void) { return link_count; }

void migrate_link_close(migrate_link *link) {
    wire_close(&link->wire);
    mem_free(link->host);
    buf_free(&link->input);
    migrate_link *last = &links[--link_count];
    if (link == last) return;
    *link = *last;
    wire_move(&link->wire, &last->wire, NULL);
}

void migrate_tick(void) {
    for (size_t i = link_count; i-- > 0;) {
        if (clock_monotonic_us() - links[i].used_at_us > IDLE_LIMIT_US) migrate_link_close(&links[i]);
    }
}

/* A target says nothing unasked, so anything to read means that it has hung up. */
static bool is_quiet(migrate_link *link) {
    char byte;
    return link->consumed == link->input.len && wire_read(&link->wire, &byte, 1) == WIRE_LATER;
}

static migrate_link *find_open(slice host, int port) {
    for (migrate_link *link = links; link < links + link_count; link++) {
        if (link->port != port || !slice_equal(slice_of(link->host), host)) continue;
        if (is_quiet(link)) return link;
        migrate_link_close(link);
        break;
    }
    return NULL;
}

static migrate_link *open_new(slice host, int port, int64_t timeout_ms, buf *problem) {
    char *name = slice_dup(host);
    wire w = WIRE_CLOSED;
    if (strlen(name) != host.len) {
        buf_add_text(problem, "ERR Can't connect to target node: Invalid argument");
    } else if (!wire_connect_blocking(&w, &(wire_target){.host = name, .port = port, .tls = tls_settings.cluster})) {
        buf_printf(problem, "ERR Can't connect to target node: %s", wire_error(&w));
    } else if (!wire_await(&w, LOOP_WRITE, timeout_ms)) {
        buf_add_text(problem, "IOERR error or timeout connecting to the client");
        wire_close(&w);
    } else {
        if (link_count == MOST_LINKS) migrate_link_close(&links[0]);
        links[link_count] = (migrate_link){.host = name, .port = port, .selected_db = -1};
        wire_move(&links[link_count].wire, &w, NULL);
        return &links[link_count++];
    }
    mem_free(name);
    return NULL;
}

migrate_link *migrate_link_get(slice host, int port, int64_t timeout_ms, buf *problem) {
    migrate_link *link = find_open(host, port);
    if (!link) link = open_new(host, port, timeout_ms, problem);
    if (!link) return NULL;
    link->used_at_us = clock_monotonic_us();
    link->timeout_ms = timeout_ms;
    link->consumed = 0;
    buf_reset(&link->input, LONGEST_REPLY);
    return link;
}

static bool receive(migrate_link *link) {
    if (link->input.len > MOST_INPUT) return false;
    ssize_t got = wire_read(&link->wire, buf_room(&link->input, READ_SIZE), READ_SIZE);
    if (got > 0) link->input.len += (size_t)got;
    return got >= 0;
}

/* Answers are taken in meanwhile, for a target may stop reading until they are. */
bool migrate_link_send(migrate_link *link, slice bytes) {
    while (bytes.len) {
        unsigned events = wire_await(&link->wire, LOOP_READ | LOOP_WRITE, link->timeout_ms);
        if (!events || (events & LOOP_READ && !receive(link))) return false;
        ssize_t sent = wire_write(&link->wire, bytes);
        if (sent < 0) return false;
        bytes = slice_from(bytes, (size_t)sent);
    }
    return true;
}

bool migrate_link_read(migrate_link *link, resp_item *reply) {
    for (resp_progress progress = {0};;) {
        slice unread = slice_from(buf_slice(&link->input), link->consumed);
        size_t size;
        resp_status status = resp_measure(unread, LONGEST_REPLY, &progress, &size);
        if (status == RESP_WHOLE) {
            *reply = resp_next(&(resp_cursor){unread.ptr});
            link->consumed += size;
            return true;
        }
        if (status != RESP_INCOMPLETE || !wire_await(&link->wire, LOOP_READ, link->timeout_ms) || !receive(link)) {
            return false;
        }
    }
}
