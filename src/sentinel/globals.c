#include "sentinel/globals.h"

#include "base/mem.h"
#include "sentinel/address.h"
#include "sentinel/options.h"

#define AT(field) offsetof(sentinel_settings, field)

const global_setting global_settings[] = {
    {"resolve-hostnames", GLOBAL_FLAG, AT(resolve_hostnames)},
    {"announce-hostnames", GLOBAL_FLAG, AT(announce_hostnames)},
    {"announce-ip", GLOBAL_HOST, AT(announce_ip)},
    {"announce-port", GLOBAL_PORT, AT(announce_port)},
    {"sentinel-user", GLOBAL_LOGIN, AT(peer_user)},
    {"sentinel-pass", GLOBAL_LOGIN, AT(peer_pass)},
    {0},
};

static void *field_of(const sentinel_settings *values, const global_setting *row) {
    return (char *)values + row->offset;
}
static bool holds_text(const global_setting *row) { return row->kind == GLOBAL_HOST || row->kind == GLOBAL_LOGIN; }

const global_setting *global_setting_find(slice name) {
    for (const global_setting *row = global_settings; row->name; row++) {
        if (slice_is(name, row->name)) return row;
    }
    return NULL;
}

bool global_setting_set(sentinel_settings *values, const global_setting *row, slice value) {
    void *field = field_of(values, row);
    if (row->kind == GLOBAL_PORT) return endpoint_parse_port(value, field);
    if (row->kind == GLOBAL_FLAG) {
        if (!slice_is(value, "yes") && !slice_is(value, "no")) return false;
        *(bool *)field = slice_is(value, "yes");
        return true;
    }
    endpoint address;
    if (!sentinel_is_text(value) || (row->kind == GLOBAL_HOST && value.len && !endpoint_set(&address, value, 0))) {
        return false;
    }
    sentinel_store_text(field, value);
    return true;
}

bool global_setting_get(const sentinel_settings *values, const global_setting *row, buf *value) {
    const void *field = field_of(values, row);
    if (row->kind == GLOBAL_PORT) {
        buf_printf(value, "%d", *(const int *)field);
        return *(const int *)field != 0;
    }
    if (row->kind == GLOBAL_FLAG) {
        buf_add_text(value, *(const bool *)field ? "yes" : "no");
        return *(const bool *)field;
    }
    const char *text = *(char *const *)field;
    if (text) buf_add_text(value, text);
    return text != NULL;
}

sentinel_settings global_settings_copy(const sentinel_settings *values) {
    sentinel_settings copy = *values;
    for (const global_setting *row = global_settings; row->name; row++) {
        char **text = holds_text(row) ? field_of(&copy, row) : NULL;
        if (text && *text) *text = mem_strdup(*text);
    }
    return copy;
}

void global_settings_free(sentinel_settings *values) {
    for (const global_setting *row = global_settings; row->name; row++) {
        if (holds_text(row)) mem_free(*(char **)field_of(values, row));
    }
}
