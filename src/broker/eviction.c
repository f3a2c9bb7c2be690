#include "broker/eviction.h"

#include "base/log.h"
#include "broker/ref.h"
#include "stream/trim.h"

/* Also on a replica that heeds maxmemory: it may be promoted. */
static bool is_spared(const object *o) {
    stream *s = object_value(o);
    if (s->length && stream_rules_name_dead_letters(object_key(o))) return true;
    return stream_rules_find(&s->policy, object_key(o), NULL)->spare_unacked && stream_has_unfinished(s);
}

static void count_losses(const object *o) {
    stream *s = object_value(o);
    if (!stream_has_unfinished(s)) return;
    trim_result lost = stream_trim(s, &(trim_request){.goal = TRIM_MAXLEN}, NULL);
    if (!lost.lost_undelivered && !lost.lost_pending) return;
    stream_stats.lost_undelivered += lost.lost_undelivered;
    stream_stats.lost_pending += lost.lost_pending;
    log_warning("Evicting stream '%.*s' has destroyed entries that a group had not acknowledged. INFO streams counts "
                "them; a stream-policy with 'trim-unacked no' prevents it.",
                SLICE_ARGS(object_key(o)));
}

const eviction_guard stream_eviction_guard = {is_spared, count_losses};
