#include "exec/exec.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/mem.h"
#include "client/latency.h"
#include "client/monitor.h"
#include "client/tracking.h"
#include "config/compat.h"
#include "db/usage.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/extension.h"
#include "exec/gates.h"
#include "exec/hot_keys.h"
#include "exec/multi.h"
#include "exec/observe.h"
#include "exec/shown_mark.h"
#include "resp/error_tally.h"

exec_counters exec_stats;
const extension *exec_extension;

static const call *outermost;
/* The end of one command is the start of the next, which halves the clock reads. */
static uint64_t last_tick;
static unsigned yield_depth;
static void (*serve_one_turn)(void);

const call *exec_current(void) { return outermost; }

void exec_begin_batch(void) {
    last_tick = clock_ticks();
    if (likely(!outermost)) clock_refresh_if_stale(last_tick);
}

static NOINLINE void report_duration(const call *c, uint64_t ticks) {
    if (c->command->spec.flags & (CMD_UNLISTED | CMD_RUNS_QUEUE)) return;
    int64_t us = (int64_t)clock_ticks_to_us(ticks);
    latency_consider(c->command->spec.flags & CMD_FAST ? "fast-command" : "command", us);
    if (!c->woken) observe_slow_call(c, us);
}

ALWAYS_INLINE void account(const call *c, uint64_t began) {
    last_tick = clock_ticks();
    uint64_t ticks = last_tick - began;
    if (unlikely(c->client->flags & CLIENT_AOF)) return;
    command_stats_add(&c->command->stats, ticks, !c->woken);
    exec_stats.commands += !c->woken;
    /* The latency monitor starts at a millisecond, and so does nearly everyone's slow log. */
    if (unlikely(ticks >= clock_shared.ticks_per_ms || (uint64_t)settings.slowlog_log_slower_than < 1000)) {
        report_duration(c, ticks);
    }
}

typedef struct {
    key_visitor visitor;
    const call *call;
    const client *reader;
} key_reading;

static void remember_key(key_visitor *visitor, size_t at, unsigned access) {
    const key_reading *reading = container_of(visitor, key_reading, visitor);
    if (!(access & KEY_NOT_KEY)) tracking_remember(reading->reader, reading->call->argv[at]);
}

/* A script's keys are those that its commands read, not those that it was given. */
static void track_reads(const call *c, const client *caller) {
    const command *cmd = c->command;
    if ((cmd->spec.flags & CMD_READONLY) && !cmd->spec.declared_flags && tracking_wants_reads(caller->tracker)) {
        commit_changes(); /* a key that it has found expired is no news to it */
        command_visit_keys(cmd, c->argv, c->argc, &(key_reading){{remember_key}, c, caller}.visitor);
    }
    if ((caller->tracker->modes & TRACK_EXCEPTION) && !c->nested && !(caller->flags & CLIENT_IN_MULTI) &&
        strcmp(cmd->top->spec.name, "client") != 0) {
        caller->tracker->modes &= ~(unsigned)TRACK_EXCEPTION;
    }
}

static NOINLINE void run_in_mode(call *c, const client *caller) {
    bool was_ignored = usage_is_ignored;
    usage_is_ignored = caller->flags & CLIENT_NO_TOUCH;
    (c->client->flags & CLIENT_METERED ? hot_keys_run : c->command->spec.handler)(c);
    usage_is_ignored = was_ignored;
    if (caller->flags & CLIENT_TRACKS_READS) track_reads(c, caller);
}

/* An error counts once: not again for the EXEC that lists it, or for the script that passes it on. */
static COLD void count_failure(const call *c) {
    static const reply *latest_sink;
    static uint64_t latest_errors, latest_command;
    bool follows_inner_failure = latest_sink != c->reply && latest_command + 1 == exec_stats.commands;
    if (follows_inner_failure && c->command->spec.declared_flags) error_tally_drop_repeat();
    bool is_listed_only =
        (c->command->spec.flags & CMD_RUNS_QUEUE) && latest_sink == c->reply && latest_errors == c->reply->errors;
    c->command->stats.failures += !is_listed_only;
    latest_sink = c->reply;
    latest_errors = c->reply->errors;
    latest_command = exec_stats.commands;
}

/* `caller` is the connection for whose sake it runs. */
ALWAYS_INLINE void run_handler(call *c, client *caller) {
    const command_spec *spec = &c->command->spec;
    if (unlikely(!chain_is_empty(&monitors)) && observe_shows_at_start(c)) observe_call(c);
    journal.changed = journal.described = false;
    uint64_t errors = c->reply->errors;
    if (unlikely(caller->flags & (CLIENT_NO_TOUCH | CLIENT_TRACKS_READS | CLIENT_METERED))) {
        run_in_mode(c, caller);
    } else {
        spec->handler(c);
    }
    if (unlikely(c->reply->errors != errors)) count_failure(c);
    caller->commands_run += !c->woken;
    /* A command that loads data, such as DEBUG RELOAD, changes it without being a write to repeat. */
    if (journal.open_targets && journal.changed && !journal.described && !(spec->flags & CMD_ADMIN)) {
        call_keep_request(c);
    }
    if (likely(c->command->touches_data)) shown_mark_raise(&c->client->mark, c->command, c->argv, c->argc);
}

ALWAYS_INLINE call call_for(client *c, const request *r) {
    return (call){.client = c,
                  .reply = &c->reply,
                  .db = c->db,
                  .argv = r->argv,
                  .argc = r->argc,
                  .command = r->command,
                  .now = clock_now(),
                  .raw = r->raw};
}

static void run_inner(call *inner) {
    bool changed = journal.changed, described = journal.described;
    uint64_t began = clock_ticks();
    size_t scratch = arena_used;
    run_handler(inner, inner->nested && outermost ? outermost->client : inner->client);
    arena_rewind(scratch);
    account(inner, began);
    if (journal.change_count) commit_changes();
    journal.changed = changed;
    journal.described = described;
}

void exec_nested(client *c, const request *r) {
    call inner = call_for(c, r);
    inner.nested = true;
    run_inner(&inner);
}

void exec_nested_quietly(client *c, const request *r) {
    unsigned wanted = journal.wanted_signals;
    journal.wanted_signals = 0;
    exec_nested(c, r);
    journal.wanted_signals = wanted;
}

ALWAYS_INLINE void run_outermost(call *c) {
    uint64_t began = last_tick;
    outermost = c;
    run_handler(c, c->client);
    arena_rewind(0);
    account(c, began);
    if (unlikely(journal.change_count)) commit_changes(); /* first, since a module that hears of them may write */
    if (journal.effect_count) commit_effects();
    outermost = NULL;
    c->client->write_offset = commit_replication_offset;
}

/* A command that arrives while another runs: one replayed by DEBUG LOADAOF, or let through by exec_yield. */
static NOINLINE void run_amid_another(call *c) {
    bool outer_has_effects = journal.effect_count > 0;
    run_inner(c);
    if (journal.effect_count && !outer_has_effects) commit_effects();
}

static COLD verdict turn_down(client *c, const request *r, verdict why) {
    if (why == POSTPONED) return why;
    if (r->command) r->command->stats.refusals++;
    if (c->flags & CLIENT_IN_MULTI) {
        multi_refuse(c, r->command, why);
    } else {
        reply_error(&c->reply, admit_error());
    }
    return why;
}

ALWAYS_INLINE verdict admit_and_run(client *c, const request *r, origin from) {
    c->last_command = r->command;
    verdict v = admit(c, r, from);
    if (unlikely(v)) return turn_down(c, r, v);
    if (unlikely(c->flags & CLIENT_IN_MULTI) && !(r->command->spec.flags & CMD_NO_QUEUE)) {
        multi_queue(c, r);
        reply_status(&c->reply, SLICE("QUEUED"));
        return ADMITTED;
    }
    call one = call_for(c, r);
    if (likely(!outermost)) {
        run_outermost(&one);
    } else {
        run_amid_another(&one);
    }
    return ADMITTED;
}

/* The log decides when keys expire, and what was read from the AOF is not written again. */
static NOINLINE verdict replay(client *c, const request *r) {
    unsigned allowed = journal.allowed_targets;
    expiry_mode outer_mode = db_expiry_mode;
    if (c->flags & CLIENT_AOF) journal.allowed_targets = 0;
    db_expiry_mode = EXPIRY_IGNORE;
    verdict v = admit_and_run(c, r, FROM_REPLAY);
    c->mark = 0; /* what we send a master are acknowledgements, not replies */
    db_expiry_mode = outer_mode == EXPIRY_IGNORE ? EXPIRY_IGNORE : gate_expiry_mode();
    journal.allowed_targets = allowed;
    return v;
}

/* From 7.2 on, the confirmations of SUBSCRIBE and its kin are pushes, which CLIENT REPLY does not silence. */
static bool answered_with_pushes(const client *c, size_t reply_start) {
    const unsigned subscribing = CMD_PUBSUB | CMD_WHILE_SUBSCRIBED;
    return compat_at_least(COMPAT_7_2) && c->last_command &&
           (c->last_command->spec.flags & subscribing) == subscribing && c->reply.out.len > reply_start &&
           !strchr("-+", c->reply.out.data[reply_start]);
}

static NOINLINE void settle_reply_mode(client *c, size_t reply_start) {
    if ((c->flags & (CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP)) && !answered_with_pushes(c, reply_start))
        reply_truncate(&c->reply, reply_start);
    c->flags &= ~(uint32_t)CLIENT_REPLY_SKIP;
    if (c->flags & CLIENT_REPLY_SKIP_NEXT) c->flags ^= CLIENT_REPLY_SKIP_NEXT | CLIENT_REPLY_SKIP;
}

ALWAYS_INLINE void finish_reply(client *c, size_t reply_start) {
    c->flags &= ~(uint32_t)(CLIENT_RUNNING | CLIENT_POSTPONED);
    if (unlikely(c->flags & (CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_REPLY_SKIP_NEXT))) {
        settle_reply_mode(c, reply_start);
    }
    if (unlikely(c->held_pushes.len)) {
        reply_frame(&c->reply, buf_slice(&c->held_pushes));
        buf_free(&c->held_pushes);
    }
}

ALWAYS_INLINE verdict serve_request(client *c, const request *r) {
    size_t reply_start = c->reply.out.len;
    if (likely(!outermost)) clock_refresh_if_stale(last_tick);
    c->flags |= CLIENT_RUNNING;
    verdict v = unlikely(c->flags & CLIENT_REPLAY) ? replay(c, r) : admit_and_run(c, r, FROM_SOCKET);
    if (unlikely(v == POSTPONED)) {
        c->flags = (c->flags & ~(uint32_t)CLIENT_RUNNING) | CLIENT_POSTPONED;
        return v;
    }
    finish_reply(c, reply_start);
    if (unlikely(blocking_has_ready)) blocking_serve_ready();
    return v;
}

/* Its command may have come or gone since it was looked up, with an earlier request of the same batch. */
static NOINLINE verdict serve_filtered(client *c, request r) {
    slice *filtered = c->flags & CLIENT_AOF ? NULL : exec_extension->filter(r.argv, &r.argc);
    if (filtered) r = (request){.argv = filtered, .argc = r.argc};
    if (!r.command || r.command->spec.extension) r.command = exec_find_command(c, r.argv, r.argc);
    verdict v = serve_request(c, &r);
    mem_free(filtered);
    return v;
}

verdict exec_request(client *c, const request *r) {
    return unlikely(exec_extension) ? serve_filtered(c, *r) : serve_request(c, r);
}

void exec_woken(client *c, const request *r, const slice *key) {
    size_t reply_start = c->reply.out.len;
    call again = call_for(c, r);
    again.woken = key;
    c->flags |= CLIENT_RUNNING;
    last_tick = clock_ticks();
    verdict v = admit(c, r, FROM_WAKE);
    if (unlikely(v)) {
        turn_down(c, r, v);
    } else {
        run_outermost(&again);
    }
    finish_reply(c, reply_start);
}

void client_destroy(client *c) {
    client_close(c);
    blocking_cancel(c);
    multi_discard(c);
    client_free_members(c);
}

void exec_set_yield(void (*serve)(void)) { serve_one_turn = serve; }
bool exec_is_yielding(void) { return yield_depth > 0; }

void exec_yield(void) {
    if (!serve_one_turn) return;
    clock_state frozen = clock_shared;
    unsigned allowed = journal.allowed_targets;
    journal.allowed_targets = TO_AOF | TO_REPLICAS;
    yield_depth++;
    clock_refresh();
    serve_one_turn();
    yield_depth--;
    journal.allowed_targets = allowed;
    if (outermost) clock_shared = frozen;
}
