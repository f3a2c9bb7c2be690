#include "sentinel/events.h"

#include <stdio.h>

#include "base/num.h"

static void emit(sentinel *s, const shard *about, log_level level, const char *name, buf *text) {
    s->host->announce(s, level, name, buf_text(text));
    const char *script = about && name && level == LEVEL_WARNING ? about->options.notification_script : NULL;
    if (script) s->host->run_script(s, (const char *const[]){script, name, buf_text(text), NULL});
    buf_free(text);
}

void sentinel_event(sentinel *s, const shard *about, log_level level, const char *name, const char *format, ...) {
    buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    emit(s, about, level, name, &text);
}

void instance_add_name(const instance *i, buf *out) {
    if (i->kind != KIND_REPLICA) {
        buf_add_text(out, i->kind == KIND_MASTER ? i->shard->name : i->id);
        return;
    }
    const char *host = sentinel_shown_host(sentinel_of(i), &i->address);
    buf_printf(out, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, i->address.port);
}

static void add_place(const instance *i, buf *text) {
    instance_add_name(i, text);
    buf_printf(text, " %s %d", sentinel_shown_host(sentinel_of(i), &i->address), i->address.port);
}

static buf describe(const instance *i) {
    static const char *const kinds[] = {"master ", "slave ", "sentinel "};
    buf text = {0};
    buf_add_text(&text, kinds[i->kind]);
    add_place(i, &text);
    if (i->kind != KIND_MASTER) {
        buf_add_text(&text, " @ ");
        add_place(i->shard->master, &text);
    }
    return text;
}

void instance_event(const instance *i, log_level level, const char *name, const char *details, ...) {
    buf text = describe(i);
    buf_add_char(&text, ' ');
    va_list args;
    va_start(args, details);
    buf_vprintf(&text, details, args);
    va_end(args);
    emit(sentinel_of(i), i->shard, level, name, &text);
}

void instance_alert(const instance *i, const char *name) {
    buf text = describe(i);
    emit(sentinel_of(i), i->shard, LEVEL_WARNING, name, &text);
}

void instance_note(const instance *i, const char *name) {
    buf text = describe(i);
    emit(sentinel_of(i), i->shard, LEVEL_NOTICE, name, &text);
}

void shard_tell_clients(const shard *sh, const char *role, const endpoint *from, const endpoint *to) {
    sentinel *s = sh->sentinel;
    if (!sh->options.reconfig_script) return;
    char from_port[NUM_INT_SIZE], to_port[NUM_INT_SIZE];
    snprintf(from_port, sizeof from_port, "%d", from->port);
    snprintf(to_port, sizeof to_port, "%d", to->port);
    s->host->run_script(s, (const char *const[]){sh->options.reconfig_script, sh->name, role, "start",
                                                 sentinel_shown_host(s, from), from_port, sentinel_shown_host(s, to),
                                                 to_port, NULL});
}
