/* Contexts, their memory, and what they tell of the server. */
#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "db/keyspace.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/housekeeping.h"
#include "module/api.h"
#include "os/child.h"
#include "os/loop.h"
#include "repl/link.h"

/* Memory. Any thread. */

static void *published(void *block) {
    mem_publish();
    return block;
}

void *api_Alloc(size_t bytes) { return published(mem_alloc(bytes)); }
void *api_Realloc(void *ptr, size_t bytes) { return published(mem_realloc(ptr, bytes)); }
char *api_Strdup(const char *str) { return published(mem_strdup(str)); }
void *api_TryAlloc(size_t bytes) { return api_TryRealloc(NULL, bytes); }
void *api_TryRealloc(void *ptr, size_t bytes) { return published(mem_try_realloc(ptr, max_size(bytes, 1))); }

static size_t product_or_most(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? PTRDIFF_MAX : product;
}

void *api_Calloc(size_t nmemb, size_t size) { return published(mem_zalloc(product_or_most(nmemb, size))); }

void *api_TryCalloc(size_t nmemb, size_t size) {
    void *block = api_TryAlloc(product_or_most(nmemb, size));
    return block ? memset(block, 0, nmemb * size) : NULL;
}

void api_Free(void *ptr) {
    mem_free(ptr);
    mem_publish();
}

void *api_PoolAlloc(context *ctx, size_t bytes) {
    void *block = bytes ? mem_alloc(bytes) : NULL;
    buf_add(&ctx->pool, (const void *)&block, sizeof block);
    return block;
}

void api_AutoMemory(context *ctx) { ctx->releases_all = true; }

void context_own(context *ctx, owned *thing, void (*release)(owned *self)) {
    *thing = (owned){.release = release};
    if (!ctx || !ctx->releases_all) return;
    thing->owner = ctx;
    chain_append(&ctx->owned, &thing->link);
}

bool owned_detach(owned *thing) {
    if (!thing->owner) return false;
    chain_remove(&thing->link);
    thing->owner = NULL;
    return true;
}

/* A context's life */

_Thread_local database *context_rewritten_db;

context context_new(module *m, database *db) { return (context){.get_api = api_GetApi, .module = m, .db = db}; }

void context_end(context *ctx) {
    for (chain *link; (link = chain_first(&ctx->owned));) {
        owned *thing = container_of(link, owned, link);
        owned_detach(thing);
        thing->release(thing);
    }
    if (ctx->effects.len) calls_send_effects(ctx);
    /* An array whose length was never given cannot be sent. */
    if (ctx->open_arrays.len) {
        api_Log(ctx, "warning", "A reply's array was left without its length, so its connection is closed");
        ctx->sink->overflowed = true;
    }
    for (size_t at = 0; at < ctx->pool.len; at += sizeof(void *)) mem_free(*(void **)(void *)(ctx->pool.data + at));
    buf_free(&ctx->pool);
    buf_free(&ctx->open_arrays);
    buf_free(&ctx->effects);
}

context *api_GetDetachedThreadSafeContext(context *ctx) {
    context *made = mem_alloc(sizeof *made);
    *made = context_new(ctx ? ctx->module : NULL, context_rewritten_db ? context_rewritten_db : live_db(0));
    made->kind = CONTEXT_THREAD_SAFE;
    return made;
}

void api_FreeThreadSafeContext(context *ctx) {
    context_end(ctx);
    api_Free(ctx);
}

static bool thread_has_worked;

void context_note_work(void) { thread_has_worked = true; }

void api_ThreadSafeContextLock(context *ctx) {
    (void)ctx;
    loop_lock();
    thread_has_worked = false;
    exec_begin_batch();
}

void api_ThreadSafeContextUnlock(context *ctx) {
    (void)ctx;
    bool needs_loop = thread_has_worked || journal_has_effects();
    commit_all();
    mem_publish();
    loop_unlock();
    if (needs_loop) loop_wake();
}

/* What a context tells */

int api_GetSelectedDb(context *ctx) { return ctx->db->index; }
unsigned long long api_GetClientId(context *ctx) { return ctx->client_id; }
long long api_Milliseconds(void) { return clock_wall_us() / 1000; }
void api_GetRandomBytes(unsigned char *dst, size_t len) { random_secret(dst, len); }

void api_GetRandomHexChars(char *dst, size_t len) {
    char *digits = mem_alloc(len + 1);
    random_hex(digits, len);
    memcpy(dst, digits, len);
    mem_free(digits);
}

int api_SelectDb(context *ctx, int newid) {
    if (!keyspace_has_db(newid)) return REDISMODULE_ERR;
    ctx->db = live_db(newid);
    if (ctx->call) ctx->call->client->db = ctx->db;
    return REDISMODULE_OK;
}

static int flags_of_link(void) {
    const char *state = link_state_name();
    if (strcmp(state, "connected") == 0) return REDISMODULE_CTX_FLAGS_REPLICA_IS_ONLINE;
    bool is_receiving = strcmp(state, "sync") == 0;
    return REDISMODULE_CTX_FLAGS_REPLICA_IS_STALE |
           (is_receiving ? REDISMODULE_CTX_FLAGS_REPLICA_IS_TRANSFERRING : REDISMODULE_CTX_FLAGS_REPLICA_IS_CONNECTING);
}

int api_GetContextFlags(context *ctx) {
    uint32_t caller = ctx && ctx->call ? ctx->call->client->flags : 0;
    size_t limit = (size_t)settings.maxmemory, used = mem_used() - min_size(mem_used(), features_exempt_memory());
    const struct {
        bool holds;
        int flag;
    } facts[] = {
        {caller & CLIENT_SCRIPT, REDISMODULE_CTX_FLAGS_LUA},
        {caller & (CLIENT_IN_MULTI | CLIENT_MODULE),
         REDISMODULE_CTX_FLAGS_MULTI}, /* so that it does not try to block */
        {caller & CLIENT_MASTER, REDISMODULE_CTX_FLAGS_REPLICATED},
        {!role_is_replica(), REDISMODULE_CTX_FLAGS_MASTER},
        {role_is_replica(), REDISMODULE_CTX_FLAGS_SLAVE | flags_of_link()},
        {role_is_replica() && settings.replica_read_only, REDISMODULE_CTX_FLAGS_READONLY},
        {settings.cluster_enabled, REDISMODULE_CTX_FLAGS_CLUSTER},
        {settings.appendonly, REDISMODULE_CTX_FLAGS_AOF},
        {settings.save_count, REDISMODULE_CTX_FLAGS_RDB},
        {limit, REDISMODULE_CTX_FLAGS_MAXMEMORY},
        {limit && settings.maxmemory_policy != EVICT_NEVER, REDISMODULE_CTX_FLAGS_EVICT},
        {limit && used > limit, REDISMODULE_CTX_FLAGS_OOM},
        {limit && used > limit / 4 * 3, REDISMODULE_CTX_FLAGS_OOM_WARNING},
        {gate_is_closed(GATE_LOADING), REDISMODULE_CTX_FLAGS_LOADING},
        {child_running() != CHILD_NONE, REDISMODULE_CTX_FLAGS_ACTIVE_CHILD},
    };
    int flags = 0;
    for (size_t i = 0; i < countof(facts); i++) flags |= facts[i].holds ? facts[i].flag : 0;
    return flags;
}

void api_Log(context *ctx, const char *level, const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    module_log(ctx ? ctx->module : NULL, level, fmt, args);
    va_end(args);
}
