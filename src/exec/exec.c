#include "exec/exec.h"

#include "base/clock.h"
#include "client/latency.h"
#include "client/monitor.h"
#include "exec/block.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/multi.h"
#include "exec/observe.h"

enum { QUOTED_ARGS_MAX = 128 };

exec_counters exec_stats;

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
    if (c->command->spec.flags & (CMD_UNLISTED | CMD_UNTIMED)) return;
    int64_t us = (int64_t)clock_ticks_to_us(ticks);
    latency_consider(c->command->spec.flags & CMD_FAST ? "fast-command" : "command", us);
    if (!c->woken) observe_slow_call(c, us);
}

ALWAYS_INLINE void account(const call *c, uint64_t began) {
    last_tick = clock_ticks();
    uint64_t ticks = last_tick - began;
    if (unlikely(c->client->flags & CLIENT_AOF)) return;
    c->command->ticks += ticks;
    c->command->calls += !c->woken;
    exec_stats.commands += !c->woken;
    /* The latency monitor starts at a millisecond, and so does nearly everyone's slow log. */
    if (unlikely(ticks >= clock_shared.ticks_per_ms || (uint64_t)settings.slowlog_log_slower_than < 1000)) {
        report_duration(c, ticks);
    }
}

static NOINLINE void run_subcommand(call *c) {
    const subcommand *sub = command_find_subcommand(c->command, c->argv, c->argc);
    if (sub) {
        sub->handler(c);
    } else if (c->command->spec.handler) {
        c->command->spec.handler(c);
    } else {
        call_fail_subcommand(c);
    }
}

ALWAYS_INLINE void run_handler(call *c) {
    const command_spec *spec = &c->command->spec;
    if (unlikely(!chain_is_empty(&monitors)) && !(spec->flags & (CMD_SKIP_MONITOR | CMD_ADMIN)) && !c->woken) {
        observe_call(c);
    }
    c->client->last_command = c->command;
    journal.changed = journal.described = false;
    if (unlikely(spec->subcommands)) {
        run_subcommand(c);
    } else {
        spec->handler(c);
    }
    /* A command that loads data, such as DEBUG RELOAD, changes it without being a write to repeat. */
    if (journal.open_targets && journal.changed && !journal.described && !(spec->flags & CMD_ADMIN)) {
        call_keep_request(c);
    }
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
    run_handler(inner);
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

ALWAYS_INLINE void run_outermost(call *c) {
    uint64_t began = last_tick;
    outermost = c;
    run_handler(c);
    account(c, began);
    if (journal.effect_count) commit_effects();
    if (unlikely(journal.change_count)) commit_changes();
    outermost = NULL;
    c->client->write_offset = commit_replication_offset;
}

static COLD void refuse_unknown(client *c, const request *r) {
    buf quoted = {0};
    for (size_t i = 1; i < r->argc && quoted.len < QUOTED_ARGS_MAX; i++) {
        buf_printf(&quoted, "`%.*s`, ", (int)min_size(r->argv[i].len, QUOTED_ARGS_MAX - quoted.len), r->argv[i].ptr);
    }
    reply_errorf(&c->reply, "ERR unknown command `%.*s`, with args beginning with: %s", SLICE_ARGS(r->argv[0]),
                 buf_text(&quoted));
    buf_free(&quoted);
}

/* Replies with the refusal if there is one. */
ALWAYS_INLINE bool admit(client *c, const request *r) {
    const command *cmd = r->command;
    if (unlikely(!cmd || ((cmd->spec.flags & CMD_OPTIONAL) && !settings.hello_enabled))) {
        refuse_unknown(c, r);
        return false;
    }
    if (unlikely(!command_arity_fits(cmd, r->argc))) {
        reply_errorf(&c->reply, ERR_ARITY_FORMAT, cmd->spec.name);
        return false;
    }
    if (likely(gates_are_all_open(c))) return true;
    const char *refusal = gate_refusal(c, cmd, r->argv, r->argc);
    if (refusal) reply_error(&c->reply, refusal);
    return !refusal;
}

/* A command that arrives while another runs: one replayed by DEBUG LOADAOF, or let through by exec_yield. */
static NOINLINE void run_amid_another(call *c) {
    bool outer_has_effects = journal.effect_count > 0;
    run_inner(c);
    if (journal.effect_count && !outer_has_effects) commit_effects();
}

ALWAYS_INLINE void admit_and_run(client *c, const request *r) {
    if (unlikely(!admit(c, r))) {
        if (c->flags & CLIENT_IN_MULTI) c->flags |= CLIENT_MULTI_REFUSED;
        return;
    }
    if (unlikely(c->flags & CLIENT_IN_MULTI) && !(r->command->spec.flags & CMD_NO_QUEUE)) {
        multi_queue(c, r);
        reply_status(&c->reply, SLICE("QUEUED"));
        return;
    }
    call one = call_for(c, r);
    if (likely(!outermost)) {
        run_outermost(&one);
    } else {
        run_amid_another(&one);
    }
}

/* The log decides when keys expire, and what was read from the AOF is not written again. */
static NOINLINE void replay(client *c, const request *r) {
    unsigned allowed = journal.allowed_targets;
    expiry_mode outer_mode = db_expiry_mode;
    if (c->flags & CLIENT_AOF) journal.allowed_targets = 0;
    db_expiry_mode = EXPIRY_IGNORE;
    admit_and_run(c, r);
    db_expiry_mode = outer_mode == EXPIRY_IGNORE ? EXPIRY_IGNORE : gate_expiry_mode();
    journal.allowed_targets = allowed;
}

static NOINLINE void settle_reply_mode(client *c, size_t reply_start) {
    if (c->flags & (CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP)) reply_truncate(&c->reply, reply_start);
    c->flags &= ~(uint32_t)CLIENT_REPLY_SKIP;
    if (c->flags & CLIENT_REPLY_SKIP_NEXT) c->flags ^= CLIENT_REPLY_SKIP_NEXT | CLIENT_REPLY_SKIP;
}

ALWAYS_INLINE void finish_reply(client *c, size_t reply_start) {
    c->flags &= ~(uint32_t)CLIENT_RUNNING;
    if (unlikely(c->flags & (CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_REPLY_SKIP_NEXT))) {
        settle_reply_mode(c, reply_start);
    }
    if (unlikely(c->held_pushes.len)) {
        reply_frame(&c->reply, buf_slice(&c->held_pushes));
        buf_free(&c->held_pushes);
    }
}

void exec_request(client *c, const request *r) {
    size_t reply_start = c->reply.out.len;
    if (likely(!outermost)) clock_refresh_if_stale(last_tick);
    c->flags |= CLIENT_RUNNING;
    if (unlikely(c->flags & CLIENT_REPLAY)) {
        replay(c, r);
    } else {
        admit_and_run(c, r);
    }
    finish_reply(c, reply_start);
    if (unlikely(block_has_ready)) block_serve_ready();
}

void exec_woken(client *c, const request *r, const slice *key) {
    size_t reply_start = c->reply.out.len;
    call again = call_for(c, r);
    again.woken = key;
    c->flags |= CLIENT_RUNNING;
    last_tick = clock_ticks();
    run_outermost(&again);
    finish_reply(c, reply_start);
}

void client_destroy(client *c) {
    client_close(c);
    block_release(c);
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
