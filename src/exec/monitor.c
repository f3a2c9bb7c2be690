#include "exec/monitor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/words.h"

chain monitors;

void monitor_add(client *c) {
    if (c->flags & CLIENT_MONITOR) return;
    c->flags |= CLIENT_MONITOR;
    chain_append(&monitors, &c->in_monitors);
}

static void add_source(buf *line, const client *c) {
    size_t start = line->len;
    if (c->flags & CLIENT_SCRIPT) {
        buf_add_text(line, "lua");
    } else if (c->flags & CLIENT_UNIX_SOCKET) {
        buf_printf(line, "unix:%s", settings.unixsocket);
    } else {
        client_format_address(c, line);
    }
    for (size_t i = start; i < line->len; i++) {
        if (line->data[i] == '\r' || line->data[i] == '\n') line->data[i] = ' ';
    }
}

void monitor_feed(const call *c) {
    if (chain_is_empty(&monitors) || (c->client->flags & CLIENT_AOF) || (c->command->spec.flags & CMD_UNLISTED)) return;
    int64_t us = clock_wall_us();
    buf line = {0};
    buf_printf(&line, "+%" PRId64 ".%06" PRId64 " [%d ", us / 1000000, us % 1000000, c->db->index);
    add_source(&line, c->client);
    buf_add_char(&line, ']');
    for (size_t i = 0; i < c->argc; i++) {
        buf_add_char(&line, ' ');
        words_quote(&line, call_shown_word(c, i));
    }
    buf_add_text(&line, "\r\n");
    chain_each (link, &monitors) client_push(container_of(link, client, in_monitors), buf_slice(&line));
    buf_free(&line);
}
