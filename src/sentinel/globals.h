/* Settings of the Sentinel as a whole, in the file and by SENTINEL CONFIG. */
#pragma once

#include "base/buf.h"

/* Texts are NULL while unset. */
typedef struct {
    bool resolve_hostnames, announce_hostnames;
    char *announce_ip, *peer_user, *peer_pass;
    int announce_port;
} sentinel_settings;

typedef struct {
    const char *name;
    enum { GLOBAL_FLAG, GLOBAL_PORT, GLOBAL_HOST, GLOBAL_LOGIN } kind;
    size_t offset;
} global_setting;

/* In the order of SENTINEL CONFIG GET, up to one with no name. */
extern const global_setting global_settings[];
const global_setting *global_setting_find(slice name);
bool global_setting_set(sentinel_settings *values, const global_setting *row, slice value);
/* Returns whether it differs from its default. */
bool global_setting_get(const sentinel_settings *values, const global_setting *row, buf *value);
sentinel_settings global_settings_copy(const sentinel_settings *values);
void global_settings_free(sentinel_settings *values);
