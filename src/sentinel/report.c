#include "sentinel/report.h"

#include <ctype.h>

#include "base/checked.h"
#include "base/num.h"

enum { USUAL_PRIORITY = 100 };

server_report server_report_blank(bool is_master) {
    return (server_report){.is_master = is_master, .announced = true, .priority = USUAL_PRIORITY};
}

slice sentinel_cut(slice *text, char separator) {
    const char *found = memchr(text->ptr, separator, text->len);
    slice front = {text->ptr, found ? (size_t)(found - text->ptr) : text->len};
    *text = slice_from(*text, front.len + (found != NULL));
    return front;
}

static slice next_field(slice *info, slice *value) {
    *value = sentinel_cut(info, '\n');
    value->len -= slice_ends_with(*value, SLICE("\r"));
    return sentinel_cut(value, ':');
}

static void copy_text(char *to, size_t room, slice text) {
    *copy_bytes(to, text.ptr, min_size(text.len, room - 1)) = '\0';
}

static int64_t number_or_zero(slice text) {
    int64_t number;
    return num_parse_i64(text, &number) ? number : 0;
}

static void take_master_field(server_report *r, slice name, slice value) {
    if (slice_is(name, "master_host")) {
        copy_text(r->master_host, sizeof r->master_host, value);
    } else if (slice_is(name, "master_port")) {
        r->master_port = number_or_zero(value);
    } else if (slice_is(name, "master_link_status")) {
        r->link_is_up = slice_is(value, "up");
    } else if (slice_is(name, "master_link_down_since_seconds")) {
        r->link_down_ms = saturating_mul(number_or_zero(value), 1000);
    } else if (slice_is(name, "master_replid")) {
        copy_text(r->history_id, sizeof r->history_id, value);
    } else if (r->is_master && slice_is(name, "master_repl_offset")) {
        r->offset = number_or_zero(value);
    }
}

static void take_confirm_field(server_report *r, slice name, slice value) {
    r->confirms = true;
    if (slice_is(name, "confirm_term")) r->term = number_or_zero(value);
    if (slice_is(name, "confirm_step")) r->step = number_or_zero(value);
    if (slice_is(name, "confirm_watched")) r->is_watched = slice_is(value, "1");
    if (slice_is(name, "confirm_takeover")) r->is_taking_over = !slice_is(value, "none");
}

server_report server_report_parse(slice info, bool was_master) {
    server_report r = server_report_blank(was_master);
    while (info.len) {
        slice value, name = next_field(&info, &value);
        if (slice_starts_with(name, SLICE("master_"))) {
            take_master_field(&r, name, value);
        } else if (slice_starts_with(name, SLICE("confirm_"))) {
            take_confirm_field(&r, name, value);
        } else if (slice_is(name, "run_id")) {
            copy_text(r.run_id, sizeof r.run_id, value);
        } else if (slice_is(name, "role")) {
            r.is_master = slice_is(value, "master");
        } else if (slice_is(name, "slave_priority")) {
            r.priority = number_or_zero(value);
        } else if (slice_is(name, "slave_repl_offset")) {
            r.offset = number_or_zero(value);
        } else if (slice_is(name, "replica_announced")) {
            r.announced = !slice_is(value, "0");
            r.says_if_announced = true;
        }
    }
    return r;
}

bool server_report_next_replica(slice *info, slice *host, int *port) {
    const slice prefix = SLICE("slave");
    while (info->len) {
        slice value, name = next_field(info, &value);
        if (name.len <= prefix.len || !slice_starts_with(name, prefix)) continue;
        if (!isdigit((unsigned char)name.ptr[prefix.len])) continue;
        *host = SLICE("");
        *port = 0;
        while (value.len) {
            slice item = sentinel_cut(&value, ','), key = sentinel_cut(&item, '=');
            if (slice_is(key, "ip")) *host = item;
            if (slice_is(key, "port")) endpoint_parse_port(item, port);
        }
        if (host->len && *port) return true;
    }
    return false;
}
