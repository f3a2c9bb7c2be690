#include "client/monitor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/words.h"

chain monitors;

void monitor_add(client *c) {
    if (c->flags & CLIENT_MONITOR) return;
    c->flags |= CLIENT_MONITOR;
    chain_append(&monitors, &c->in_monitors);
}

void monitor_remove(client *c) {
    c->flags &= ~(uint32_t)CLIENT_MONITOR;
    chain_remove(&c->in_monitors);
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

void monitor_feed(const client *source, const slice *words, size_t count) {
    int64_t us = clock_wall_us();
    buf line = {0};
    buf_printf(&line, "+%" PRId64 ".%06" PRId64 " [%d ", us / 1000000, us % 1000000, source->db->index);
    add_source(&line, source);
    buf_add_char(&line, ']');
    for (size_t i = 0; i < count; i++) {
        buf_add_char(&line, ' ');
        words_quote(&line, words[i]);
    }
    buf_add_text(&line, "\r\n");
    chain_each (link, &monitors) client_push(container_of(link, client, in_monitors), buf_slice(&line), 0);
    buf_free(&line);
}
