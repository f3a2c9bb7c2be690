#include "base/checked.h"
#include "base/clock.h"
#include "base/mem.h"
#include "exec/commit.h"
#include "module/api.h"
#include "os/timer.h"

typedef struct {
    RedisModuleTimerID id;
    timer timer;
    chain link;
    int64_t due;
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

static void remove_timer(module_timer *t) {
    timer_cancel(&t->timer);
    table_remove(&by_id, id_of(t));
    chain_remove(&t->link);
    mem_free(t);
}

static void time_has_come(timer *due) {
    module_timer t = *container_of(due, module_timer, timer);
    remove_timer(container_of(due, module_timer, timer));
    context ctx = context_new(t.module, t.db);
    t.fire(&ctx, t.data);
    context_end(&ctx);
    commit_all();
}

RedisModuleTimerID api_CreateTimer(context *ctx, mstime_t period, RedisModuleTimerProc callback, void *data) {
    static RedisModuleTimerID last_id;
    module_timer *t = mem_alloc(sizeof *t);
    *t = (module_timer){.id = ++last_id,
                        .timer.fire = time_has_come,
                        .due = saturating_add(clock_now(), period),
                        .module = ctx->module,
                        .db = ctx->db,
                        .fire = callback,
                        .data = data};
    table_add(&by_id, t);
    chain_append(&timers, &t->link);
    timer_at(&t->timer, t->due);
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
    if (t && remaining) *remaining = (uint64_t)max_i64(saturating_sub(t->due, clock_now()), 0);
    return api_result(t != NULL);
}

void timers_forget(const module *m) {
    chain_each (link, &timers) {
        if (container_of(link, module_timer, link)->module == m) remove_timer(container_of(link, module_timer, link));
    }
}
