#include "exec/client_line.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/pubsub.h"
#include "exec/multi.h"

static void add_flag_letters(const client *peer, buf *line) {
    const struct {
        bool applies;
        char letter;
    } marks[] = {{peer->flags & CLIENT_MONITOR, 'O'},       {peer->flags & CLIENT_REPLICA, 'S'},
                 {peer->flags & CLIENT_MASTER, 'M'},        {client_class_of(peer) == CLASS_PUBSUB, 'P'},
                 {peer->flags & CLIENT_IN_MULTI, 'x'},      {peer->flags & CLIENT_BLOCKED, 'b'},
                 {peer->flags & CLIENT_WATCH_TRIPPED, 'd'}, {peer->flags & CLIENT_CLOSE_AFTER_REPLY, 'c'},
                 {peer->flags & CLIENT_UNIX_SOCKET, 'U'}};
    size_t start = line->len;
    for (size_t i = 0; i < countof(marks); i++) {
        if (marks[i].applies) buf_add_char(line, marks[i].letter);
    }
    if (line->len == start) buf_add_char(line, 'N');
}

/* In 5.0's terms, which alerts are written in: one buffer, and a list of blocks once that is too small. */
static void add_output_sizes(size_t unsent, buf *line) {
    const size_t block = (size_t)16 * 1024;
    size_t listed = unsent > block ? unsent : 0;
    buf_printf(line, " obl=%zu oll=%zu omem=%zu", unsent - listed, (listed + block - 1) / block, listed);
}

void client_line_add(buf *line, const client *peer) {
    const call *running = exec_current();
    client_link_state link = peer->transport->describe(peer);
    if (running && running->client == peer)
        link.input_size = max_size(link.input_size, running->raw.len); /* the request in hand */
    buf_printf(line, "id=%" PRIu64 " addr=", peer->id);
    client_format_address(peer, line);
    buf_printf(line, " fd=%d name=%s age=%" PRId64 " idle=%" PRId64 " flags=", link.fd, peer->name ? peer->name : "",
               max_i64(clock_now() - peer->created_at, 0) / 1000, max_i64(clock_now() - peer->active_at, 0) / 1000);
    add_flag_letters(peer, line);
    buf_printf(line, " db=%d sub=%zu psub=%zu multi=%" PRId64, peer->db->index, pubsub_count_of(peer, BY_CHANNEL),
               pubsub_count_of(peer, BY_PATTERN),
               peer->flags & CLIENT_IN_MULTI ? (int64_t)multi_queued_count(peer) : -1);
    buf_printf(line, " qbuf=%zu qbuf-free=%zu", link.input_size, link.input_free);
    add_output_sizes(client_unsent_bytes(peer), line);
    buf_printf(line, " events=%s%s cmd=%s", link.reading ? "r" : "", link.writing ? "w" : "",
               peer->last_command ? peer->last_command->top->spec.name : "NULL");
    if (peer->library_name) buf_printf(line, " lib-name=%s", peer->library_name);
    if (peer->library_version) buf_printf(line, " lib-ver=%s", peer->library_version);
}
