#include "cmd/keys/migrate_link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "cmd/keys/migrate.h"
#include "os/socket.h"

enum {
    MOST_LINKS = 64,
    IDLE_LIMIT_US = 10000000,
    READ_SIZE = 16 << 10,
    LONGEST_LINE = 64 << 10,
    MOST_INPUT = 64 << 20
};

static migrate_link links[MOST_LINKS];
static size_t link_count;

size_t migrate_cached_sockets(void) { return link_count; }

void migrate_link_close(migrate_link *link) {
    close(link->fd);
    mem_free(link->host);
    buf_free(&link->input);
    *link = links[--link_count];
}

void migrate_tick(void) {
    for (size_t i = link_count; i-- > 0;) {
        if (clock_monotonic_us() - links[i].used_at_us > IDLE_LIMIT_US) migrate_link_close(&links[i]);
    }
}

/* Returns the events that came, or 0 if the time ran out. */
static int await(int fd, short events, int64_t timeout_ms) {
    struct pollfd watch = {.fd = fd, .events = events};
    while (poll(&watch, 1, (int)min_i64(timeout_ms, INT32_MAX)) < 0 && errno == EINTR) continue;
    return watch.revents;
}

static migrate_link *find_open(slice host, int port) {
    for (migrate_link *link = links; link < links + link_count; link++) {
        if (link->port != port || !slice_equal(slice_of(link->host), host)) continue;
        /* A target says nothing unasked, so anything to read means that it has hung up. */
        if (link->consumed == link->input.len && !await(link->fd, POLLIN, 0)) return link;
        migrate_link_close(link);
        break;
    }
    return NULL;
}

static migrate_link *open_new(slice host, int port, int64_t timeout_ms, buf *problem) {
    socket_problem cause = {.text = "Invalid argument"};
    char *name = slice_dup(host);
    int fd = strlen(name) == host.len ? socket_connect(name, port, NULL, &cause) : -1;
    if (fd < 0) {
        buf_printf(problem, "ERR Can't connect to target node: %s", cause.text);
    } else if (!await(fd, POLLOUT, timeout_ms)) {
        buf_add_text(problem, "IOERR error or timeout connecting to the client");
        close(fd);
    } else {
        socket_set_nodelay(fd, true);
        if (link_count == MOST_LINKS) migrate_link_close(&links[0]);
        links[link_count] = (migrate_link){.host = name, .port = port, .fd = fd, .selected_db = -1};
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
    buf_reset(&link->input, LONGEST_LINE);
    return link;
}

static bool may_retry(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

static bool receive(migrate_link *link) {
    if (link->input.len > MOST_INPUT) return false;
    ssize_t got = read(link->fd, buf_room(&link->input, READ_SIZE), READ_SIZE);
    if (got > 0) link->input.len += (size_t)got;
    return got > 0 || may_retry(got);
}

/* Answers are taken in meanwhile, for a target may stop reading until they are. */
bool migrate_link_send(migrate_link *link, slice bytes) {
    while (bytes.len) {
        int events = await(link->fd, POLLIN | POLLOUT, link->timeout_ms);
        if (!events || (events & POLLIN && !receive(link))) return false;
        ssize_t sent = send(link->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
        if (sent < 0 && !may_retry(sent)) return false;
        if (sent > 0) bytes = slice_from(bytes, (size_t)sent);
    }
    return true;
}

bool migrate_link_read_line(migrate_link *link, slice *line) {
    for (;;) {
        slice unread = slice_from(buf_slice(&link->input), link->consumed);
        const char *end = memmem(unread.ptr, unread.len, "\r\n", 2);
        if (end) {
            *line = (slice){unread.ptr, (size_t)(end - unread.ptr)};
            link->consumed += line->len + 2;
            return true;
        }
        if (unread.len > LONGEST_LINE || !await(link->fd, POLLIN, link->timeout_ms) || !receive(link)) return false;
    }
}
