/* HOTKEYS. */
#include "base/mem.h"
#include "base/num.h"
#include "cluster/local.h"
#include "cmd/admin/admin.h"
#include "exec/hot_keys.h"
#include "exec/info_fields.h"

enum { USUAL_COUNT = 10, MOST_COUNT = 64, LONGEST_SECONDS = 1000000, FIRST_METRIC_AT = 4 };

static bool is_running(void) { return hot_keys() && hot_keys()->is_active; }

static bool arg_within(call *c, size_t at, int64_t low, int64_t high, int64_t *value, const char *error) {
    return (num_parse_i64(c->argv[at], value) && *value >= low && *value <= high) || call_fail(c, error);
}

static bool serves_slot(unsigned slot) { return !cluster_local || slot_set_has(&cluster_local->shard_slots, slot); }

/* Each of these two moves `at` past its words. */

static bool parse_metrics(call *c, size_t *at, hot_keys_plan *plan) {
    int64_t count;
    if (c->argc < FIRST_METRIC_AT || !arg_is(c, 2, "metrics")) return call_fail(c, "ERR METRICS parameter is required");
    if (!arg_within(c, 3, 1, HOT_METRICS, &count, "ERR METRICS count must be > 0 and <= 2")) return false;
    size_t end = FIRST_METRIC_AT + (size_t)count;
    if (end > c->argc) return call_fail(c, "ERR METRICS count does not match number of metric types provided");
    for (*at = FIRST_METRIC_AT; *at < end; ++*at) {
        bool is_cpu = arg_is(c, *at, "cpu"), *wanted = &plan->wants[is_cpu ? HOT_CPU : HOT_NET];
        if (!is_cpu && !arg_is(c, *at, "net")) continue;
        if (*wanted) return call_failf(c, "ERR METRICS %s defined more than once!", is_cpu ? "CPU" : "NET");
        *wanted = true;
    }
    return plan->wants[HOT_CPU] || plan->wants[HOT_NET] ||
           call_fail(c, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
}

static bool parse_slots(call *c, size_t *at, hot_keys_plan *plan) {
    int64_t count, slot;
    if (!cluster_local) return call_fail(c, "ERR SLOTS parameter cannot be used in non-cluster mode");
    if (plan->has_slots) return call_fail(c, "ERR SLOTS parameter already specified");
    if (!arg_within(c, *at + 1, 1, SLOT_COUNT, &count, "ERR SLOTS count must be between 1 and 16384")) return false;
    *at += 2;
    if ((size_t)count > c->argc - *at) return call_fail(c, "ERR not enough slot numbers provided");
    for (; count > 0; count--, ++*at) {
        if (!arg_within(c, *at, 0, SLOT_COUNT - 1, &slot, "ERR Invalid or out of range slot")) return false;
        if (!serves_slot((unsigned)slot)) return call_failf(c, "ERR slot %d not handled by this node", (int)slot);
        if (plan->slots[slot]) return call_fail(c, "ERR duplicate slot number");
        plan->slots[slot] = true;
    }
    plan->has_slots = true;
    return true;
}

static bool parse_number(call *c, size_t at, hot_keys_plan *plan) {
    if (arg_is(c, at, "count"))
        return arg_within(c, at + 1, 1, MOST_COUNT, &plan->count, "ERR COUNT must be between 1 and 64");
    if (arg_is(c, at, "sample"))
        return arg_within(c, at + 1, 1, INT32_MAX, &plan->sample_ratio, "ERR SAMPLE ratio must be positive");
    if (!arg_is(c, at, "duration")) return call_fail(c, ERR_SYNTAX);
    return arg_within(c, at + 1, 1, LONGEST_SECONDS, &plan->duration_seconds,
                      "ERR DURATION must be between 1 and 1000000");
}

static bool parse_plan(call *c, hot_keys_plan *plan) {
    size_t at = 0;
    if (!parse_metrics(c, &at, plan)) return false;
    while (at < c->argc) {
        if (at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
        if (arg_is(c, at, "slots")) {
            if (!parse_slots(c, &at, plan)) return false;
        } else {
            if (!parse_number(c, at, plan)) return false;
            at += 2;
        }
    }
    return true;
}

static void hotkeys_start(call *c) {
    hot_keys_plan plan = {.count = USUAL_COUNT, .sample_ratio = 1};
    if (is_running()) {
        call_fail(c, "ERR hotkey tracking session already in progress");
    } else if (parse_plan(c, &plan)) {
        hot_keys_start(&plan);
        reply_ok(c->reply);
    }
}

static void hotkeys_stop(call *c) {
    if (is_running()) {
        hot_keys_stop();
        reply_ok(c->reply);
    } else {
        reply_null(c->reply);
    }
}

static void hotkeys_reset(call *c) {
    if (is_running()) {
        call_fail(c, "ERR hotkey tracking session in progress, stop tracking first");
    } else {
        hot_keys_forget();
        reply_ok(c->reply);
    }
}

static bool covers_slot(const hot_keys_plan *plan, unsigned slot) {
    return slot < SLOT_COUNT && (plan->has_slots ? plan->slots[slot] : serves_slot(slot));
}

static int64_t in_units(hot_metric metric, uint64_t cost) {
    return (int64_t)(metric == HOT_CPU ? clock_ticks_to_us(cost) : cost);
}

/* Each of these returns how many fields it has added. */

static size_t add_figure_if(reply *r, bool applies, const char *name, int64_t value) {
    if (!applies) return 0;
    reply_text(r, name);
    reply_int(r, value);
    return 1;
}

static size_t add_slot_ranges(reply *r, const hot_keys_plan *plan) {
    reply_text(r, "selected-slots");
    reply_opening ranges = reply_open(r, SHAPE_ARRAY, 1);
    size_t count = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (!covers_slot(plan, slot)) continue;
        unsigned first = slot;
        while (covers_slot(plan, slot + 1)) slot++;
        reply_array(r, slot > first ? 2 : 1);
        reply_int(r, first);
        if (slot > first) reply_int(r, slot);
        count++;
    }
    reply_close(r, ranges, count);
    return 1;
}

static size_t add_totals(reply *r, const hot_keys_session *s, hot_metric metric) {
    static const char *const names[HOT_METRICS][3] = {
        {"sampled-commands-selected-slots-us", "all-commands-selected-slots-us", "all-commands-all-slots-us"},
        {"net-bytes-sampled-commands-selected-slots", "net-bytes-all-commands-selected-slots",
         "net-bytes-all-commands-all-slots"}};
    const hot_tally *tally = &s->of[metric];
    bool has_slots = s->plan.has_slots, samples = s->plan.sample_ratio > 1;
    size_t count = add_figure_if(r, has_slots && samples, names[metric][0], in_units(metric, tally->sampled));
    count += add_figure_if(r, has_slots, names[metric][1], in_units(metric, tally->in_slots));
    return count + add_figure_if(r, true, names[metric][2], in_units(metric, tally->all));
}

static size_t add_hottest(reply *r, const hot_keys_session *s, hot_metric metric) {
    if (!s->plan.wants[metric]) return 0;
    size_t count;
    ranked *keys = ranking_list(&s->of[metric].keys, &count);
    count = min_size(count, (size_t)s->plan.count);
    reply_text(r, metric == HOT_CPU ? "by-cpu-time-us" : "by-net-bytes");
    reply_array(r, 2 * count);
    for (size_t i = 0; i < count; i++) {
        reply_bulk(r, keys[i].name);
        reply_int(r, max_i64(in_units(metric, (uint64_t)keys[i].weight), 1));
    }
    mem_free(keys);
    return 1;
}

static void hotkeys_get(call *c) {
    const hot_keys_session *s = hot_keys();
    reply *r = c->reply;
    if (!s) {
        reply_null(r);
        return;
    }
    bool of_cpu = s->plan.wants[HOT_CPU];
    reply_array(r, 1);
    reply_opening fields = reply_open(r, SHAPE_MAP, 1);
    size_t count = add_figure_if(r, true, "tracking-active", s->is_active);
    count += add_figure_if(r, true, "sample-ratio", s->plan.sample_ratio);
    count += add_slot_ranges(r, &s->plan);
    for (hot_metric metric = 0; metric < HOT_METRICS; metric++) count += add_totals(r, s, metric);
    count += add_figure_if(r, true, "collection-start-time-unix-ms", s->began.clock_ms);
    count += add_figure_if(r, true, "collection-duration-ms", max_i64(s->ended.clock_ms - s->began.clock_ms, 0));
    count += add_figure_if(r, of_cpu, "total-cpu-time-user-ms", s->ended.user_ms - s->began.user_ms);
    count += add_figure_if(r, of_cpu, "total-cpu-time-sys-ms", s->ended.system_ms - s->began.system_ms);
    count += add_figure_if(r, s->plan.wants[HOT_NET], "total-net-bytes", (int64_t)s->of[HOT_NET].sampled);
    for (hot_metric metric = 0; metric < HOT_METRICS; metric++) count += add_hottest(r, s, metric);
    reply_close(r, fields, count);
}

void hotkeys_add_info(buf *out) {
    const hot_keys_session *s = hot_keys();
    if (!s) return;
    info_number(out, "hotkeys-tracking-active", s->is_active);
    info_number(out, "hotkeys-cmd-cpu-time", clock_ticks_to_us(s->own_ticks) / 1000);
}

#define ADMINISTERS CMD_ADMIN | CMD_NOSCRIPT, "8.6.0", "@admin @slow @dangerous", NO_KEYS

static const command_spec subcommands[] = {
    {"start", hotkeys_start, -2, ADMINISTERS,
     .help = "METRICS <count> [CPU] [NET] [COUNT <k>] [DURATION <seconds>] [SAMPLE <ratio>] [SLOTS <count> <slot> ...] "
             "-- Begin to find the keys that cost the most."},
    {"stop", hotkeys_stop, 2, ADMINISTERS, .help = "-- End the search, and keep its result."},
    {"get", hotkeys_get, 2, ADMINISTERS, .help = "-- The result so far."},
    {"reset", hotkeys_reset, 2, ADMINISTERS, .help = "-- Forget the result."},
    {"help", call_reply_help, 2, CMD_LOADING | CMD_STALE, "8.6.1", "@slow", NO_KEYS},
    {0},
};

const command_spec hotkeys_commands[] = {
    {"hotkeys", NULL, -2, CMD_ADMIN | CMD_NOSCRIPT, "8.6.0", "@slow", NO_KEYS, .subcommands = subcommands},
    {0},
};
