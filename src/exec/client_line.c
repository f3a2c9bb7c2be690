#include "exec/client_line.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/pubsub.h"
#include "client/tracking.h"
#include "client/watch.h"
#include "config/compat.h"
#include "exec/client_budget.h"
#include "exec/multi.h"

static void add_flag_letters(const client *peer, buf *line) {
    unsigned tracking = peer->tracker ? peer->tracker->modes : 0;
    const struct {
        bool applies;
        char letter;
    } marks[] = {{peer->flags & CLIENT_MONITOR, 'O'},
                 {peer->flags & CLIENT_REPLICA, 'S'},
                 {peer->flags & CLIENT_MASTER, 'M'},
                 {client_class_of(peer) == CLASS_PUBSUB, 'P'},
                 {peer->flags & CLIENT_IN_MULTI, 'x'},
                 {peer->flags & (CLIENT_BLOCKED | CLIENT_POSTPONED), 'b'},
                 {peer->tracker, 't'},
                 {tracking & TRACK_LOST_LISTENER, 'R'},
                 {tracking & TRACK_PREFIXES, 'B'},
                 {peer->flags & CLIENT_WATCH_TRIPPED, 'd'},
                 {peer->flags & CLIENT_CLOSE_AFTER_REPLY, 'c'},
                 {peer->flags & CLIENT_UNIX_SOCKET, 'U'},
                 {peer->routing & ROUTING_READ_ONLY, 'r'},
                 {peer->flags & CLIENT_NO_EVICT, 'e'},
                 {peer->flags & CLIENT_NO_TOUCH, 'T'}};
    size_t start = line->len;
    for (size_t i = 0; i < countof(marks); i++) {
        if (marks[i].applies) buf_add_char(line, marks[i].letter);
    }
    if (line->len == start) buf_add_char(line, 'N');
}

/* In 5.0's terms, which alerts are written in: one buffer, and a list of blocks once that is too small. Returns the
 * bytes in that list. */
static size_t add_output_sizes(size_t unsent, buf *line) {
    const size_t block = (size_t)16 * 1024;
    size_t listed = unsent > block ? unsent : 0;
    buf_printf(line, " obl=%zu oll=%zu omem=%zu", unsent - listed, (listed + block - 1) / block, listed);
    return listed;
}

static size_t argument_bytes(const client *peer) {
    const call *running = exec_current();
    size_t bytes = 0;
    for (size_t i = 0; running && running->client == peer && i < running->argc; i++) bytes += running->argv[i].len;
    return bytes;
}

static void add_later_tail(buf *line, const client *peer) {
    uint64_t finished = peer->commands_run - (peer->waiting != NULL);
    buf_printf(line, " user=%s redir=%" PRId64 " resp=%d lib-name=%s lib-ver=%s io-thread=%zu", peer->user->name,
               tracking_redirection(peer), peer->reply.resp3 ? 3 : 2, peer->library_name ? peer->library_name : "",
               peer->library_version ? peer->library_version : "",
               peer->transport ? peer->transport->describe(peer).io_thread : 0);
    buf_printf(line, " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64 " read-events=%" PRIu64,
               peer->bytes_received, peer->bytes_sent, finished, peer->reads);
    buf_printf(line, " avg-pipeline-len-sum=%" PRIu64 " avg-pipeline-len-cnt=%" PRIu64, peer->commands_run,
               peer->reads);
}

static void add_line(buf *line, const client *peer, bool later) {
    const call *running = exec_current();
    client_link_state link = peer->transport->describe(peer);
    if (running && running->client == peer)
        link.input_size = max_size(link.input_size, running->raw.len); /* the request in hand */
    buf_printf(line, "id=%" PRIu64 " addr=", peer->id);
    client_format_address(peer, line);
    if (later) {
        buf_add_text(line, " laddr=");
        client_format_local_address(peer, line);
    }
    buf_printf(line, " fd=%d name=%s age=%" PRId64 " idle=%" PRId64 " flags=", link.fd, peer->name ? peer->name : "",
               max_i64(clock_now() - peer->created_at, 0) / 1000, max_i64(clock_now() - peer->active_at, 0) / 1000);
    add_flag_letters(peer, line);
    buf_printf(line, " db=%d sub=%zu psub=%zu", peer->db->index, pubsub_count_of(peer, BY_CHANNEL),
               pubsub_count_of(peer, BY_PATTERN));
    if (later) buf_printf(line, " ssub=%zu", pubsub_count_of(peer, BY_SHARD));
    buf_printf(line, " multi=%" PRId64, peer->flags & CLIENT_IN_MULTI ? (int64_t)multi_queued_count(peer) : -1);
    if (later) buf_printf(line, " watch=%zu", watch_count_of(peer));
    buf_printf(line, " qbuf=%zu qbuf-free=%zu", link.input_size, link.input_free);
    if (later) {
        buf_printf(line, " argv-mem=%zu multi-mem=%zu rbs=%zu rbp=%zu", argument_bytes(peer), multi_queued_bytes(peer),
                   peer->reply.out.cap, peer->reply.out.len);
    }
    size_t listed = add_output_sizes(client_unsent_bytes(peer), line);
    if (later) buf_printf(line, " omem-shared=0 omem-unshared=%zu tot-mem=%zu", listed, client_memory(peer));
    const command *last = peer->last_command;
    if (last && !later) last = last->top;
    buf_printf(line, " events=%s%s cmd=%s", link.reading ? "r" : "", link.writing ? "w" : "",
               last ? last->full_name : "NULL");
    if (later) add_later_tail(line, peer);
    if (!later && peer->library_name) buf_printf(line, " lib-name=%s", peer->library_name);
    if (!later && peer->library_version) buf_printf(line, " lib-ver=%s", peer->library_version);
}

void client_line_add(buf *line, const client *peer) { add_line(line, peer, true); }
void client_line_add_listed(buf *line, const client *peer) { add_line(line, peer, compat_at_least(COMPAT_6_2)); }
