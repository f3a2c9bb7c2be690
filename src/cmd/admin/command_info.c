/* COMMAND INFO: a row as Redis 5.0, 6.2 or 7.0 describes it. */
#include "cmd/admin/command_views.h"
#include "config/compat.h"

/* In the order of the CMD_* bits. */
static const char *const flag_names[] = {"write",  "readonly",        "denyoom", "admin", "pubsub",       "noscript",
                                         "random", "sort_for_script", "loading", "stale", "skip_monitor", "asking",
                                         "fast"};

/* How a cluster's clients are to spread a command and gather its replies. Names stand between spaces. */
static const struct {
    const char *tip, *commands;
} tips[] = {
    {"request_policy:multi_shard", " del exists mget mset msetex touch unlink "},
    {"request_policy:all_shards", " dbsize flushall flushdb function|delete function|flush function|kill function|load "
                                  "function|restore function|stats info keys memory|doctor memory|malloc-stats "
                                  "memory|purge memory|stats ping randomkey script|exists script|kill wait waitaof "},
    {"request_policy:all_nodes",
     " acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite config|set "
     "latency|doctor latency|graph latency|histogram latency|history latency|latest latency|reset script|flush "
     "script|load slowlog|get slowlog|len slowlog|reset "},
    {"request_policy:special", " hotkeys|get hotkeys|reset hotkeys|start hotkeys|stop scan "},
    {"response_policy:agg_sum", " dbsize del exists latency|reset slowlog|len touch unlink "},
    {"response_policy:agg_min", " wait waitaof "},
    {"response_policy:agg_logical_and", " script|exists "},
    {"response_policy:one_succeeded", " function|kill script|kill "},
    {"response_policy:all_succeeded",
     " acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite config|set "
     "flushall flushdb function|delete function|flush function|load function|restore memory|purge mset msetex ping "
     "script|flush script|load slowlog|reset "},
    {"response_policy:special",
     " function|stats hotkeys|get info latency|doctor latency|graph latency|histogram "
     "latency|history latency|latest memory|doctor memory|malloc-stats memory|stats randomkey scan "},
};

static bool has_movable_keys(const command_spec *spec) {
    for (const key_spec *k = spec->keys; k < spec->keys + MAX_KEY_SPECS && k->access; k++) {
        if (k->counted || k->after || !k->start) return true;
    }
    return (spec->flags & CMD_SHOWN_MOVABLE) && !compat_at_least(COMPAT_7_0);
}

/* The leading keys whose places are fixed, as one range. */
static struct shown_keys shown_keys_of(const command_spec *spec) {
    if (spec->shown_keys.given && !compat_at_least(COMPAT_7_0)) return spec->shown_keys;
    struct shown_keys shown = {0};
    for (const key_spec *k = spec->keys; k < spec->keys + MAX_KEY_SPECS && k->start && !k->counted && !k->after; k++) {
        shown = (struct shown_keys){shown.first ? shown.first : k->start, k->last, k->step, true};
    }
    return shown;
}

/* Each of these returns how many words it has added. */

static size_t add_word_if(reply *r, bool applies, const char *word) {
    if (applies) reply_status(r, slice_of(word));
    return applies;
}

static size_t add_words_of(reply *r, unsigned bits, const char *const *names, size_t name_count) {
    size_t count = 0;
    for (size_t bit = 0; bit < name_count; bit++) count += add_word_if(r, bits >> bit & 1, names[bit]);
    return count;
}

/* From 7.0 on, some flags are tips, some follow the categories, and a command's subcommands have all of them. */
static size_t add_later_flags(reply *r, const command *cmd) {
    if (cmd->subcommand_count && cmd->spec.arity && command_shows_subcommands(cmd)) return 0;
    unsigned flags = command_flags_in_force(cmd->spec.flags) & ~(unsigned)(CMD_RANDOM | CMD_SORT_FOR_SCRIPT | CMD_FAST);
    if (!(cmd->categories & category_find(SLICE("admin")))) flags &= ~(unsigned)CMD_ADMIN;
    if (flags & CMD_SCRIPT_MAY_CALL) flags &= ~(unsigned)CMD_NOSCRIPT;
    size_t count = add_words_of(r, flags, flag_names, countof(flag_names));
    count += add_word_if(r, cmd->categories & category_find(SLICE("blocking")), "blocking");
    count += add_word_if(r, cmd->categories & category_find(SLICE("fast")), "fast");
    count += add_word_if(r, flags & CMD_NO_AUTH, "no_auth");
    count += add_word_if(r, cmd->spec.declared_flags, "no_mandatory_keys");
    count += add_word_if(r, flags & CMD_LATER_NOT_IN_MULTI, "no_multi");
    return count + add_word_if(r, flags & CMD_WHILE_BUSY, "allow_busy");
}

static size_t add_flags(reply *r, const command *cmd) {
    size_t count = compat_at_least(COMPAT_7_0) ? add_later_flags(r, cmd)
                                               : add_words_of(r, cmd->spec.flags, flag_names, countof(flag_names));
    return count + add_word_if(r, has_movable_keys(&cmd->spec), "movablekeys");
}

static size_t add_categories(reply *r, const command *cmd) {
    for (size_t i = 0; i < category_count(); i++) {
        if (cmd->categories >> i & 1) reply_statusf(r, "@%s", category_name(i));
    }
    return (size_t)__builtin_popcount(cmd->categories);
}

static bool is_among(const char *names, const char *name) {
    for (const char *at = names; (at = strstr(at + 1, name));) {
        if (at[-1] == ' ' && at[strlen(name)] == ' ') return true;
    }
    return false;
}

static size_t add_tip_if(reply *r, bool applies, const char *tip) {
    if (applies) reply_text(r, tip);
    return applies;
}

static size_t add_tips(reply *r, const command *cmd) {
    if (cmd->subcommand_count) return 0;
    size_t count = add_tip_if(r, cmd->spec.flags & CMD_RANDOM, "nondeterministic_output");
    for (size_t i = 0; i < countof(tips); i++)
        count += add_tip_if(r, is_among(tips[i].commands, cmd->full_name), tips[i].tip);
    return count + add_tip_if(r, cmd->spec.flags & CMD_SORT_FOR_SCRIPT, "nondeterministic_output_order");
}

static void reply_set_of(reply *r, const command *cmd, size_t (*add_words)(reply *r, const command *cmd)) {
    reply_opening words = reply_open(r, SHAPE_SET, 1);
    reply_close(r, words, add_words(r, cmd));
}

void reply_key_access(reply *r, unsigned access) {
    static const char *const names[] = {"RO",     "RW",     "OW",      "RM",         "access",        "update",
                                        "insert", "delete", "not_key", "incomplete", "variable_flags"};
    reply_set(r, (size_t)__builtin_popcount(access));
    add_words_of(r, access, names, countof(names));
}

static void begin_step(reply *r, const char *step, const char *type, size_t details) {
    reply_text(r, step);
    reply_map(r, 2);
    reply_text(r, "type");
    reply_text(r, type);
    reply_text(r, "spec");
    reply_map(r, details);
}

static void reply_detail(reply *r, const char *name, int value) {
    reply_text(r, name);
    reply_int(r, value);
}

static void reply_search_start(reply *r, const key_spec *k) {
    if (!k->after) {
        begin_step(r, "begin_search", k->start ? "index" : "unknown", k->start != 0);
        if (k->start) reply_detail(r, "index", k->start);
        return;
    }
    begin_step(r, "begin_search", "keyword", 2);
    reply_text(r, "keyword");
    reply_text(r, k->after);
    reply_detail(r, "startfrom", k->start);
}

static void reply_key_spec(reply *r, const key_spec *k) {
    reply_map(r, 3);
    reply_text(r, "flags");
    reply_key_access(r, k->access);
    reply_search_start(r, k);
    if (!k->start) {
        begin_step(r, "find_keys", "unknown", 0);
    } else if (k->counted) {
        begin_step(r, "find_keys", "keynum", 3);
        reply_detail(r, "keynumidx", 0);
        reply_detail(r, "firstkey", 1);
        reply_detail(r, "keystep", k->step);
    } else {
        begin_step(r, "find_keys", "range", 3);
        reply_detail(r, "lastkey", k->last > 0 ? k->last - k->start : k->last);
        reply_detail(r, "keystep", k->step);
        reply_detail(r, "limit", k->share);
    }
}

/* All but the last item of 7.0's form. */
static void reply_own_items(reply *r, const command *cmd) {
    bool is_7 = compat_at_least(COMPAT_7_0);
    struct shown_keys shown = shown_keys_of(&cmd->spec);
    reply_array(r, is_7 ? 10 : 6 + (size_t)compat_at_least(COMPAT_6_2));
    reply_text(r, cmd->spec.extension ? cmd->spec.extension->spelling : cmd->full_name);
    reply_int(r, is_7 && !cmd->spec.arity ? -1 : cmd->spec.arity);
    reply_set_of(r, cmd, add_flags);
    reply_int(r, shown.first);
    reply_int(r, shown.last);
    reply_int(r, shown.step);
    if (compat_at_least(COMPAT_6_2)) reply_set_of(r, cmd, add_categories);
    if (!is_7) return;
    reply_set_of(r, cmd, add_tips);
    reply_set(r, command_key_spec_count(cmd));
    for (size_t i = 0; i < command_key_spec_count(cmd); i++) reply_key_spec(r, &cmd->spec.keys[i]);
}

void reply_command_info(reply *r, const command *cmd) {
    reply_own_items(r, cmd);
    if (!compat_at_least(COMPAT_7_0)) return;
    size_t count = command_shows_subcommands(cmd) ? cmd->subcommand_count : 0;
    (count ? reply_array : reply_set)(r, count);
    for (size_t i = 0; i < count; i++) {
        reply_own_items(r, &cmd->subcommands[i]);
        reply_set(r, 0);
    }
}
