#include "server/rollback.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "broker/ref.h"
#include "config/setting.h"
#include "db/keyspace.h"
#include "persist/loading.h"
#include "script/library_set.h"

enum { SHOWN_KEY_BYTES = 80 };

static bool is_refused;

static bool is_among(slice word, const char *const *names) {
    while (*names && !slice_is(word, *names)) names++;
    return *names != NULL;
}

static bool is_name_of_5(const setting *row, slice name) {
    if (is_among(name, (const char *const[]){"loadmodule", "replicaof", NULL})) return true;
    return setting_is_of_5(row) && !(row->alias && slice_is(name, row->alias));
}

static bool is_sentinel_word_of_5(slice word) {
    return is_among(word, (const char *const[]){"monitor", "down-after-milliseconds", "failover-timeout",
                                                "parallel-syncs", "notification-script", "client-reconfig-script",
                                                "auth-pass", "current-epoch", "myid", "config-epoch", "leader-epoch",
                                                "known-slave", "known-replica", "known-sentinel", "rename-command",
                                                "announce-ip", "announce-port", "deny-scripts-reconfig", NULL});
}

/* NULL if 5.0 takes the line's value. */
static const char *value_problem(const setting *row, slice name, const directive *line) {
    if (line->count == 0) return NULL;
    slice first = line->words[0];
    if (slice_is(name, "sentinel") && !is_sentinel_word_of_5(first)) return "lacks this directive. Remove the line";
    if (slice_is(name, "loglevel") && slice_is(first, "nothing")) return "lacks this level. Use `warning`";
    if (slice_is(name, "maxmemory-policy") &&
        is_among(first, (const char *const[]){"allkeys-lrm", "volatile-lrm", NULL}))
        return "lacks this policy. Use its `-lru` form";
    if (row->kind == &kind_events && first.ptr[strspn(first.ptr, "AKEg$lshzxet")])
        return "has only the classes AKEg$lshzxet. Remove the others";
    for (size_t i = 0; row->kind == &kind_bind && i < line->count; i++) {
        if (line->words[i].ptr[0] == '-') return "has no optional addresses. Remove the `-`";
    }
    return NULL;
}

static void judge_line(const setting *row, slice name, const directive *line, const char *place) {
    const char *problem = value_problem(row, name, line);
    if (!is_name_of_5(row, name)) {
        printf("refused: %s (%s): Redis 5.0 lacks this name. %s%s.\n", place, name.ptr,
               setting_is_of_5(row) ? "Write it as " : "Remove the line", setting_is_of_5(row) ? row->name : "");
        is_refused = true;
    } else if (problem) {
        printf("refused: %s (%s): Redis 5.0 %s.\n", place, name.ptr, problem);
        is_refused = true;
    } else if (row->kind == &kind_save && (line->count > 2 || (line->count == 1 && line->words[0].len))) {
        printf("lost: %s (save): Redis 5.0 reads one pair of numbers, unquoted. Give each pair a line.\n", place);
    }
}

void rollback_watch_config(void) { config_watch_lines(judge_line); }

typedef enum { FIELD_EXPIRIES, TOKENS, WAITING, RELEASED, LOSS_COUNTS, LOSS_KINDS } loss_kind;

static const char *const loss_texts[LOSS_KINDS] = {
    [FIELD_EXPIRIES] = "the expiries of hash fields. The fields would stay for good: delete them, or expire the key",
    [TOKENS] = "the tokens of idempotent XADD. A retry would add a duplicate: stop the producers first",
    [WAITING] = ("the times and order of waiting entries. They would be pending for __freshet_waiting__: let them "
                 "drain, or claim them"),
    [RELEASED] = "the release of entries. They would be pending for __freshet_released__: read or claim them",
    [LOSS_COUNTS] = "the counts of losses and dead letters. Note XINFO HEALTH first",
};

static unsigned losses_of_stream(const stream *s) {
    unsigned kinds = stream_tokens_count(s) ? 1u << TOKENS : 0;
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_unordered(s, i);
        queue_census waiting = queue_take_census(g, clock_now());
        stream_group_losses counts = stream_group_get_losses(g);
        if (waiting.delayed || waiting.behind_key || waiting.ready || waiting.resting) kinds |= 1u << WAITING;
        if (g->released_count) kinds |= 1u << RELEASED;
        if (counts.lost_undelivered || counts.lost_pending || counts.dead_lettered) kinds |= 1u << LOSS_COUNTS;
    }
    return kinds;
}

static void report_keys(const database *db) {
    struct {
        size_t keys;
        slice example;
    } found[LOSS_KINDS] = {[FIELD_EXPIRIES] = {.keys = db_hashes_with_expiries(db)}};
    key_iterator it = {0};
    for (const object *o; (o = db_next(db, &it));) {
        unsigned kinds = o->type == TYPE_STREAM ? losses_of_stream(object_value(o)) : 0;
        for (int kind = 0; kinds >> kind; kind++) {
            if ((kinds >> kind & 1) && !found[kind].keys++) found[kind].example = object_key(o);
        }
    }
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        if (!found[kind].keys) continue;
        buf example = {0};
        if (found[kind].example.ptr) {
            buf_add_text(&example, ", such as ");
            words_quote(&example, (slice){found[kind].example.ptr, min_size(found[kind].example.len, SHOWN_KEY_BYTES)});
        }
        printf("lost: In %zu key(s) of database %d%s: %s.\n", found[kind].keys, db->index, buf_text(&example),
               loss_texts[kind]);
        buf_free(&example);
    }
}

static void report_data(void) {
    if (loading_met_later_format()) {
        puts("refused: The data files are in the format of a later Redis. Start Freshet on them, and stop it with "
             "SHUTDOWN SAVE.");
        is_refused = true;
    }
    for (int i = 0; i < live_keyspace.count; i++) report_keys(live_db(i));
    size_t libraries = table_count(&library_set_live()->by_name);
    if (libraries) printf("lost: Function libraries (%zu). Keep the reply of FUNCTION DUMP.\n", libraries);
    if (loading_chose_other_file()) {
        puts("lost: The writes of the file that `appendonly` does not choose, which is the later one. Start Freshet, "
             "and stop it with SHUTDOWN SAVE.");
    }
    if (settings.save_is_implied)
        puts("lost: Snapshots, which Redis 5.0 takes only if asked. Add the lines `save 3600 1`, `save 300 100` and "
             "`save 60 10000`.");
}

bool rollback_report(void) {
    if (!settings.sentinel_mode) report_data();
    return !is_refused;
}
