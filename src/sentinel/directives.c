#include "sentinel/directives.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/num.h"
#include "sentinel/shards.h"

/* How names are resolved is settled before any is, and every master exists before a line names it. */
typedef enum { PASS_GLOBAL, PASS_OWN_MASTERS, PASS_OTHER_MASTERS, PASS_DETAILS, PASS_COUNT } reading_pass;

typedef struct {
    sentinel *sentinel;
    shard *shard; /* that the line names */
    const slice *words;
    size_t count;
    bool in_own_file;
    buf *problem;
} statement;

static bool refuse(statement *st, const char *why) {
    buf_add_text(st->problem, why);
    return false;
}

/* A unit or a separator is refused, where 5.0 would take "30s" or "30,000" for 30. */
static bool is_number(statement *st, slice word) {
    uint64_t number;
    if (num_parse_u64(slice_from(word, slice_starts_with(word, SLICE("-"))), &number) && number <= INT64_MAX) {
        return true;
    }
    buf_printf(st->problem, "'%.*s' is not a whole number in plain digits, with no unit.", SLICE_ARGS(word));
    return false;
}

static bool read_epoch(statement *st, slice word, int64_t *epoch) {
    uint64_t number;
    if (!is_number(st, word)) return false;
    if (!num_parse_u64(word, &number)) return refuse(st, "An epoch cannot be negative.");
    *epoch = max_i64(*epoch, (int64_t)number);
    st->sentinel->epoch = max_i64(st->sentinel->epoch, *epoch);
    return true;
}

/* With resolve-hostnames, a name may get its address later: its server may be the one that is down. */
static bool read_host(statement *st, slice host, int port, endpoint *address) {
    sentinel *s = st->sentinel;
    return sentinel_resolve(s, host, port, address) == NAME_FOUND ||
           (s->settings.resolve_hostnames && endpoint_set(address, host, port));
}

static bool read_monitor(statement *st) {
    const slice *words = st->words;
    int port;
    endpoint address;
    shard_options options = {0};
    if (!is_number(st, words[4])) return false;
    const shard_option *quorum = shard_option_find(SLICE("quorum"));
    if (!shard_option_set(&options, quorum, &words[4])) return refuse(st, quorum->refusal);
    if (!shard_name_is_valid(words[1])) return refuse(st, "A master's name cannot hold control characters.");
    if (shard_find(st->sentinel, words[1])) return !st->in_own_file || refuse(st, "Duplicated master name.");
    if (!endpoint_parse_port(words[3], &port)) return refuse(st, "Invalid port number");
    if (!read_host(st, words[2], port, &address)) return refuse(st, "Can't resolve master instance hostname.");
    shard_add(st->sentinel, words[1], &address, options.quorum);
    return true;
}

static bool read_id(statement *st) {
    slice id = st->words[1];
    bool is_sound = id.len == SENTINEL_ID_DIGITS;
    for (size_t i = 0; i < id.len; i++) is_sound &= isalnum((unsigned char)id.ptr[i]) != 0;
    if (!is_sound) return refuse(st, "Malformed Sentinel id in myid option.");
    memcpy(st->sentinel->id, id.ptr, id.len);
    return true;
}

static bool read_deny_scripts(statement *st) {
    st->sentinel->deny_scripts_reconfig = slice_is(st->words[1], "yes");
    return st->sentinel->deny_scripts_reconfig || slice_is(st->words[1], "no") ||
           refuse(st, "Please specify yes or no for the deny-scripts-reconfig options.");
}

static bool read_current_epoch(statement *st) { return read_epoch(st, st->words[1], &st->sentinel->epoch); }
static bool read_config_epoch(statement *st) { return read_epoch(st, st->words[2], &st->shard->config_epoch); }
static bool read_leader_epoch(statement *st) { return read_epoch(st, st->words[2], &st->shard->vote_epoch); }

static bool read_address(statement *st, endpoint *address) {
    int port;
    return endpoint_parse_port(st->words[3], &port) && read_host(st, st->words[2], port, address);
}

/* 5.0 can write a replica twice, and peers with port 0. */
static bool read_replica(statement *st) {
    endpoint address;
    if (!read_address(st, &address)) return refuse(st, "Wrong hostname or port for replica.");
    if (!shard_find_replica(st->shard, &address) && !endpoint_equal(&address, &st->shard->master->address)) {
        shard_add_replica(st->shard, &address);
    }
    return true;
}

static bool read_peer(statement *st) {
    endpoint address;
    if (st->count == 4) return true;
    slice id = st->words[4];
    if (!read_address(st, &address) || !id.len || !sentinel_is_text(id)) {
        return refuse(st, "Wrong hostname or port for sentinel.");
    }
    bool is_known = shard_find_peer(st->shard, id) || shard_find_peer_at(st->shard, &address) ||
                    slice_equal(id, slice_of(st->sentinel->id));
    if (address.port != 0 && !is_known) shard_add_peer(st->shard, id, &address);
    return true;
}

static bool read_global(statement *st) {
    const global_setting *row = global_setting_find(st->words[0]);
    if (global_setting_set(&st->sentinel->settings, row, st->words[1])) return true;
    const char *wanted[] = {"yes or no", "a port number", "an IP address or a host name", "text without NUL bytes"};
    buf_printf(st->problem, "Please specify %s for the %s option.", wanted[row->kind], row->name);
    return false;
}

/* `words` are terminated. */
static bool is_renamed_otherwise(const shard_options *options, const slice *words) {
    const char *present = shard_options_command(options, words[0].ptr);
    return present != words[0].ptr && !slice_equal(slice_of(present), words[1]);
}

static bool read_option(statement *st) {
    const shard_option *option = shard_option_find(st->words[0]);
    shard_options *options = &st->shard->options;
    if (option->kind == OPTION_NUMBER && !is_number(st, st->words[2])) return false;
    if (option->kind == OPTION_RENAME && is_renamed_otherwise(options, st->words + 2)) {
        return refuse(st, "Same command renamed multiple times with rename-command.");
    }
    return shard_option_set(options, option, st->words + 2) ||
           refuse(st, option->refusal ? option->refusal : "The value is empty or holds a NUL byte.");
}

typedef struct {
    const char *name;
    size_t least_words, most_words;
    reading_pass pass;
    bool (*read)(statement *st);
} statement_form;

static statement_form form_of(slice name) {
    static const statement_form forms[] = {
        {"myid", 2, 2, PASS_GLOBAL, read_id},
        {"current-epoch", 2, 2, PASS_GLOBAL, read_current_epoch},
        {"deny-scripts-reconfig", 2, 2, PASS_GLOBAL, read_deny_scripts},
        {"monitor", 5, 5, PASS_OWN_MASTERS, read_monitor},
        {"config-epoch", 3, 3, PASS_DETAILS, read_config_epoch},
        {"leader-epoch", 3, 3, PASS_DETAILS, read_leader_epoch},
        {"known-replica", 4, 4, PASS_DETAILS, read_replica},
        {"known-slave", 4, 4, PASS_DETAILS, read_replica},
        {"known-sentinel", 4, 5, PASS_DETAILS, read_peer},
    };
    for (size_t i = 0; i < countof(forms); i++) {
        if (slice_is(name, forms[i].name)) return forms[i];
    }
    if (global_setting_find(name)) return (statement_form){NULL, 2, 2, PASS_GLOBAL, read_global};
    const shard_option *option = slice_is(name, "quorum") ? NULL : shard_option_find(name);
    if (!option) return (statement_form){0};
    size_t words = 2 + shard_option_words(option);
    return (statement_form){NULL, words, words, PASS_DETAILS, read_option};
}

static bool refuse_shape(statement *st, const statement_form *form) {
    refuse(st, "Unrecognized sentinel configuration statement.");
    if (!form->read) return false;
    if (st->count > form->most_words && slice_starts_with(st->words[form->most_words], SLICE("#"))) {
        return refuse(st, " A trailing comment is not allowed; put it on a line of its own.");
    }
    buf_printf(st->problem, " '%.*s' takes %zu values, not %zu.", SLICE_ARGS(st->words[0]), form->most_words - 1,
               st->count - 1);
    return false;
}

static bool read_statement(statement *st, reading_pass pass) {
    statement_form form = form_of(st->words[0]);
    if (!form.read || st->count < form.least_words || st->count > form.most_words) return refuse_shape(st, &form);
    if (form.pass == PASS_OWN_MASTERS && !st->in_own_file) form.pass = PASS_OTHER_MASTERS;
    if (form.pass != pass) return true;
    if (pass == PASS_DETAILS) st->shard = shard_find(st->sentinel, st->words[1]);
    if (pass == PASS_DETAILS && !st->shard) return refuse(st, "No such master with specified name.");
    return form.read(st);
}

bool sentinel_read_directives(sentinel *s, const sentinel_line *lines, size_t count, size_t *bad, buf *problem) {
    for (reading_pass pass = 0; pass < PASS_COUNT; pass++) {
        for (*bad = 0; *bad < count; ++*bad) {
            const sentinel_line *line = &lines[*bad];
            statement st = {s, NULL, line->words, line->count, line->in_own_file, problem};
            if (line->count > 0 && !read_statement(&st, pass)) return false;
        }
    }
    return true;
}

static void begin_line(buf *lines, const char *directive, const shard *sh) {
    buf_printf(lines, "sentinel %s", directive);
    sentinel_write_word(lines, sh->name);
}

static void begin_address_line(buf *lines, const char *directive, const shard *sh, const endpoint *address) {
    begin_line(lines, directive, sh);
    buf_printf(lines, " %s %d", sentinel_shown_host(sh->sentinel, address), address->port);
}

static void write_shard(const shard *sh, buf *lines) {
    const endpoint *current = shard_current_address(sh);
    begin_address_line(lines, "monitor", sh, current);
    buf_printf(lines, " %" PRId64 "\n", sh->options.quorum);
    shard_options_write(&sh->options, sh->name, lines);
    begin_line(lines, "config-epoch", sh);
    buf_printf(lines, " %" PRId64 "\n", sh->config_epoch);
    begin_line(lines, "leader-epoch", sh);
    buf_printf(lines, " %" PRId64 "\n", sh->vote_epoch);
    chain_each (member, &sh->replicas) {
        const endpoint *address = &instance_at(member)->address;
        begin_address_line(lines, "known-replica", sh, address == current ? &sh->master->address : address);
        buf_add_char(lines, '\n');
    }
    chain_each (member, &sh->peers) {
        begin_address_line(lines, "known-sentinel", sh, &instance_at(member)->address);
        sentinel_write_word(lines, instance_at(member)->id);
        buf_add_char(lines, '\n');
    }
}

void sentinel_write_directives(const sentinel *s, buf *lines) {
    if (s->id[0]) buf_printf(lines, "sentinel myid %s\n", s->id);
    buf_printf(lines, "sentinel deny-scripts-reconfig %s\n", s->deny_scripts_reconfig ? "yes" : "no");
    chain_each (member, &s->shards) write_shard(shard_at(member), lines);
    buf_printf(lines, "sentinel current-epoch %" PRId64 "\n", s->epoch);
    for (const global_setting *row = global_settings; row->name; row++) {
        buf value = {0};
        if (global_setting_get(&s->settings, row, &value)) {
            buf_printf(lines, "sentinel %s", row->name);
            sentinel_write_word(lines, buf_text(&value));
            buf_add_char(lines, '\n');
        }
        buf_free(&value);
    }
}
