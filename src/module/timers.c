#include "base/checked.h"
#include "base/clock.h"
#include "base/mem.h"
#include "exec/commit.h"
#include "module/api.h"
#include "os/timer.h"

typedef struct {
    RedisModuleTimerID id;
    heap_node place;
    chain link;
    module *module;
    database *db;
    RedisModuleTimerProc fire;
    void *data;
} module_timer;

static slice id_of(const void *item) {
    return (slice){(const char *)&((const module_timer *)item)->id, sizeof(RedisModuleTimerID)};
}

static table by_id = {.key_of = id_of};
static chain timers;
static heap by_due; /* in monotonic microseconds, which keep timers of one period in the order of their making */

static void fire_due(timer *self);
static timer earliest = {.fire = fire_due};

static void await_earliest(void) {
    int64_t left_us = max_i64(heap_next_due(&by_due) - clock_monotonic_us(), 0);
    if (by_due.count) timer_after(&earliest, left_us / 1000 + (left_us % 1000 != 0));
}

static void remove_timer(module_timer *t) {
    heap_remove(&by_due, &t->place);
    table_remove(&by_id, id_of(t));
    chain_remove(&t->link);
    mem_free(t);
}

/* Those that the callbacks make wait for the next turn. */
static void fire_due(timer *self) {
    (void)self;
    for (int64_t now = clock_monotonic_us(); heap_next_due(&by_due) < now;) {
        module_timer *first = container_of(heap_at(&by_due, 0)->node, module_timer, place), t = *first;
        remove_timer(first);
        context ctx = context_new(t.module, t.db);
        t.fire(&ctx, t.data);
        context_end(&ctx);
        commit_all();
    }
    await_earliest();
}

RedisModuleTimerID api_CreateTimer(context *ctx, mstime_t period, RedisModuleTimerProc callback, void *data) {
    static RedisModuleTimerID last_id;
    static int64_t made_at;
    made_at = max_i64(clock_monotonic_us(), made_at + 1);
    module_timer *t = mem_alloc(sizeof *t);
    *t = (module_timer){.id = ++last_id, .module = ctx->module, .db = ctx->db, .fire = callback, .data = data};
    table_add(&by_id, t);
    chain_append(&timers, &t->link);
    heap_set(&by_due, &t->place, saturating_add(made_at, min_i64(max_i64(period, 0), INT64_MAX / 1000) * 1000));
    await_earliest();
    context_note_work();
    return t->id;
}

static module_timer *own_timer(const context *ctx, RedisModuleTimerID id, void **data) {
    module_timer *t = table_find(&by_id, (slice){(const char *)&id, sizeof id});
    if (!t || t->module != ctx->module) return NULL;
    if (data) *data = t->data;
    return t;
}

int api_StopTimer(context *ctx, RedisModuleTimerID id, void **data) {
    module_timer *t = own_timer(ctx, id, data);
    if (!t) return REDISMODULE_ERR;
    remove_timer(t);
    return REDISMODULE_OK;
}

int api_GetTimerInfo(context *ctx, RedisModuleTimerID id, uint64_t *remaining, void **data) {
    const module_timer *t = own_timer(ctx, id, data);
    if (t && remaining)
        *remaining = (uint64_t)max_i64(heap_due_of(&by_due, &t->place) - clock_monotonic_us(), 0) / 1000;
    return api_result(t != NULL);
}

void timers_forget(const module *m) {
    chain_each (link, &timers) {
        if (container_of(link, module_timer, link)->module == m) remove_timer(container_of(link, module_timer, link));
    }
}
