#include "exec/access.h"

typedef struct {
    key_visitor visitor;
    const acl_selector *selector;
    const slice *argv;
    size_t denied_at;
} key_check;

static void check_key(key_visitor *visitor, size_t at, unsigned access) {
    key_check *check = container_of(visitor, key_check, visitor);
    unsigned needed =
        (access & KEY_ACCESS ? ACL_READ : 0) | (access & (KEY_INSERT | KEY_UPDATE | KEY_DELETE) ? ACL_WRITE : 0);
    if (check->denied_at || (access & KEY_NOT_KEY)) return;
    if (!selector_allows_key(check->selector, check->argv[at], needed)) check->denied_at = at;
}

static denial check_selector(acl_selector *s, const command *cmd, const slice *argv, size_t argc) {
    acl_command known_as = {cmd->id, cmd->full_name, access_categories(cmd)};
    if (!selector_allows_command(s, &known_as, argc > 1 ? &argv[1] : NULL)) return (denial){DENIED_COMMAND, 0};
    if (!s->keys.all) {
        key_check check = {{check_key}, s, argv, 0};
        command_visit_keys(cmd, argv, argc, &check.visitor);
        if (check.denied_at) return (denial){DENIED_KEY, check.denied_at};
    }
    channel_spec channels = cmd->spec.channels;
    size_t end = channels.last < 0 ? argc : min_size((size_t)channels.last + 1, argc);
    for (size_t at = (size_t)channels.first; unlikely(channels.first) && at < end; at++) {
        if (!selector_allows_channel(s, argv[at], channels.are_patterns)) return (denial){DENIED_CHANNEL, at};
    }
    return (denial){ACCESS_GRANTED, 0};
}

denial access_check(acl_user *user, const command *cmd, const slice *argv, size_t argc) {
    denial worst = {ACCESS_GRANTED, 0};
    for (size_t i = 0; i < user->selector_count && !(cmd->spec.flags & CMD_NO_AUTH); i++) {
        denial d = check_selector(&user->selectors[i], cmd, argv, argc);
        if (!d.reason) return d;
        if (d.reason > worst.reason || (d.reason == worst.reason && d.at > worst.at)) worst = d;
    }
    return worst;
}

bool access_may_read_any_key(acl_user *user, const command *cmd, const slice *argv, size_t argc) {
    for (acl_selector *s = user->selectors; s < user->selectors + user->selector_count; s++) {
        if (selector_may_read_any_key(s) && !check_selector(s, cmd, argv, argc).reason) return true;
    }
    return false;
}

bool access_allows_channel(const acl_user *user, slice channel, bool is_pattern) {
    for (size_t i = 0; i < user->selector_count; i++) {
        if (selector_allows_channel(&user->selectors[i], channel, is_pattern)) return true;
    }
    return false;
}

acl_name_kind access_catalog(slice name) {
    const char *bar = memchr(name.ptr, '|', name.len);
    slice first = {name.ptr, bar ? (size_t)(bar - name.ptr) : name.len};
    const command *top = command_find_for_replay(first);
    if (!top || !slice_is(first, top->spec.name)) return ACL_NAME_UNKNOWN;
    if (!bar) return top->subcommand_count ? ACL_NAME_OF_PARENT : ACL_NAME_OF_COMMAND;
    for (size_t i = 0; i < top->subcommand_count; i++) {
        if (slice_is(name, top->subcommands[i].full_name)) return ACL_NAME_OF_SUBCOMMAND;
    }
    return ACL_NAME_UNKNOWN;
}
