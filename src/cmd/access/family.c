#include "cmd/access/family.h"

#include <inttypes.h>

#include "cmd/access/user_store.h"
#include "config/compat.h"
#include "exec/access_log.h"

static bool apply_log_length(buf *problem) {
    (void)problem;
    access_log_trim((size_t)access_log_max_len);
    return true;
}

static void add_denials(buf *out) {
    static const struct {
        const char *name;
        denial_reason reason;
    } fields[] = {{"auth", DENIED_AUTH},
                  {"cmd", DENIED_COMMAND},
                  {"key", DENIED_KEY},
                  {"channel", DENIED_CHANNEL},
                  {"tls_cert", DENIED_CERTIFICATE}};
    if (acl_users.count == 1 && acl_default_user.unrestricted && !compat_at_least(COMPAT_7_2)) return;
    for (size_t i = 0; i < countof(fields); i++) {
        buf_printf(out, "acl_access_denied_%s:%" PRIu64 "\r\n", fields[i].name, access_denials[fields[i].reason]);
    }
}

static void reset_denials(void) { memset(access_denials, 0, sizeof access_denials); }

static const choice channel_defaults[] = {{"allchannels", true}, {"resetchannels", false}, {0}};

static setting own_settings[] = {
    {"user", SETTING_CUSTOM(&user_store_lines), .traits = HIDDEN | FIXED | SECRET | AFTER_5_0},
    {"aclfile", SETTING_TEXT(text, &user_store_file, ""), .traits = FIXED | AFTER_5_0},
    {"acl-pubsub-default", SETTING_CHOICE(&user_store_grants_channels, "resetchannels", channel_defaults),
     .traits = AFTER_5_0},
    {"acllog-max-len", SETTING_NUMBER(integer, &access_log_max_len, "128", 0, INT64_MAX), .traits = AFTER_5_0,
     .apply = apply_log_length},
    {0},
};

const feature access_feature = {
    COMMAND_TABLES(auth_commands, acl_commands),
    .settings = own_settings,
    SETTING_HOOKS({"requirepass", user_store_apply_requirepass}),
    INFO_PARTS(INFO_PART("Stats", add_denials)),
    .setup = users_setup,
    .start = user_store_start,
    .reset_stats = reset_denials,
};
