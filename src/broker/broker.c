#include "broker/broker.h"

#include "broker/eviction.h"
#include "broker/lease.h"
#include "broker/ref.h"
#include "broker/rule_settings.h"
#include "broker/visit.h"
#include "db/keyspace.h"
#include "exec/blocking.h"
#include "exec/commit.h"

static void setup(void) {
    rule_settings_setup();
    due_define(TYPE_STREAM, &stream_due_handler);
    evict_guard(TYPE_STREAM, &stream_eviction_guard);
}

/* After a change of rules or a promotion, streams plan their visits anew and blocked readers run again. */
static int64_t follow_rules(void) {
    static uint32_t followed; /* the generation; 0 on a replica */
    rule_settings_share();
    uint32_t generation = role_is_replica() ? 0 : stream_rules.generation;
    if (likely(generation == followed)) return NEVER;
    followed = generation;
    if (!generation) {
        leases_void_all();
        return NEVER;
    }
    if (stream_rules.any_timed || queue_count) due_review();
    for (int i = 0; i < live_keyspace.count; i++) blocking_signal_db(live_db(i));
    commit_all();
    return NEVER;
}

static void add_info(buf *out) {
    const struct {
        const char *name;
        unsigned long long value;
    } lines[] = {{"lost_undelivered", stream_stats.lost_undelivered},
                 {"lost_pending", stream_stats.lost_pending},
                 {"redelivered", stream_stats.redelivered},
                 {"dead_lettered", stream_stats.dead_lettered},
                 {"full_refusals", stream_stats.full_refusals}};
    for (size_t i = 0; i < countof(lines); i++) buf_printf(out, "stream_%s:%llu\r\n", lines[i].name, lines[i].value);
}

const feature broker_feature = {
    INFO_PARTS({"Streams", add_info, .on_request = true}),
    .setup = setup,
    .end_turn = follow_rules,
};
