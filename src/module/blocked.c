/* Clients that wait for a module. */
#include <pthread.h>

#include "base/checked.h"
#include "base/mem.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "module/api.h"
#include "os/loop.h"

struct RedisModuleBlockedClient {
    chain in_released;
    module *module;
    client *client; /* NULL once it no longer waits */
    uint64_t client_id;
    database *db;
    module_string **argv;
    int argc;
    RedisModuleCmdFunc on_reply, on_timeout;
    RedisModuleDisconnectFunc on_disconnect;
    void (*free_data)(context *ctx, void *data);
    void *data;
    reply gathered; /* by thread-safe contexts */
    bool is_finishing, client_left;
    atomic_bool aborted;
};

typedef RedisModuleBlockedClient blocked;

static chain released;
static atomic_bool has_released;
static pthread_mutex_t released_lock = PTHREAD_MUTEX_INITIALIZER;

static context context_for(blocked *b, context_kind kind) {
    context ctx = context_new(b->module, b->db);
    ctx.kind = kind;
    ctx.blocked = b;
    ctx.client_id = b->client_id;
    return ctx;
}

/* The reply is made on the side, since what the callback does may push messages to the same client. */
static void call_back(blocked *b, context_kind kind, RedisModuleCmdFunc callback, reply *answer) {
    context ctx = context_for(b, kind);
    ctx.sink = answer;
    ctx.argv = b->argv;
    ctx.argc = b->argc;
    callback(&ctx, b->argv, b->argc);
    context_end(&ctx);
}

static void deliver(client *c, const reply *answer) {
    reply_frame(&c->reply, buf_slice(&answer->out));
    c->reply.overflowed |= answer->overflowed;
    c->mark = journal_mark();
}

static void wait_ended(client *c, void *argument, bool must_reply) {
    blocked *b = argument;
    reply answer = {.resp3 = c->reply.resp3};
    b->client = NULL;
    b->client_left = !b->is_finishing;
    if (b->is_finishing) {
        if (b->on_reply && !b->aborted) call_back(b, CONTEXT_UNBLOCKED, b->on_reply, &answer);
        reply_frame(&answer, buf_slice(&b->gathered.out));
        answer.overflowed |= b->gathered.overflowed;
    } else if (must_reply && b->on_timeout) {
        call_back(b, CONTEXT_TIMED_OUT, b->on_timeout, &answer);
    } else if (must_reply) {
        reply_null_array(&answer);
    } else if (b->on_disconnect && !b->aborted) {
        context ctx = context_for(b, CONTEXT_PLAIN);
        b->on_disconnect(&ctx, b);
        context_end(&ctx);
    }
    if (must_reply) deliver(c, &answer);
    buf_free(&answer.out);
}

blocked *api_BlockClient(context *ctx, RedisModuleCmdFunc reply_callback, RedisModuleCmdFunc timeout_callback,
                         void (*free_privdata)(context *, void *), long long timeout_ms) {
    call *c = ctx->call;
    blocked *b = mem_zalloc(sizeof *b);
    *b = (blocked){.module = ctx->module,
                   .client_id = ctx->client_id,
                   .db = ctx->db,
                   .on_reply = reply_callback,
                   .on_timeout = timeout_callback,
                   .free_data = free_privdata,
                   .client_left = true};
    if (b->module) b->module->blocked_clients++;
    if (!c || c->client->waiting) return b;
    if (!call_may_block(c)) {
        call_failf(c, "ERR Blocking module command called from %s",
                   c->client->flags & CLIENT_SCRIPT ? "Lua script" : "transaction");
        return b;
    }
    b->client = c->client;
    b->argv = strings_new(c->argv, c->argc);
    b->argc = (int)c->argc;
    b->gathered.resp3 = c->reply->resp3;
    blocking_wait_until(c, timeout_ms > 0 ? saturating_add(c->now, timeout_ms) : NEVER, wait_ended, b);
    return b;
}

/* Any thread. */
int api_UnblockClient(blocked *bc, void *privdata) {
    mem_publish();
    pthread_mutex_lock(&released_lock);
    bc->data = privdata;
    chain_append(&released, &bc->in_released);
    has_released = true;
    pthread_mutex_unlock(&released_lock);
    loop_wake();
    return REDISMODULE_OK;
}

int api_AbortBlock(blocked *bc) {
    bc->aborted = true;
    return api_UnblockClient(bc, NULL);
}

static blocked *take_released(void) {
    pthread_mutex_lock(&released_lock);
    chain *link = chain_pop(&released);
    has_released = link != NULL;
    pthread_mutex_unlock(&released_lock);
    return link ? container_of(link, blocked, in_released) : NULL;
}

int64_t blocked_finish_released(void) {
    for (blocked *b; unlikely(has_released) && (b = take_released());) {
        b->is_finishing = b->client && !(b->client->flags & CLIENT_CLOSING);
        if (b->client) (b->is_finishing ? blocking_finish : blocking_cancel)(b->client);
        if (b->data && b->free_data) {
            context ctx = context_for(b, CONTEXT_UNBLOCKED);
            b->free_data(&ctx, b->data);
            context_end(&ctx);
        }
        if (b->module) b->module->blocked_clients--;
        if (b->argv) strings_free(b->argv, (size_t)b->argc);
        buf_free(&b->gathered.out);
        mem_free(b);
        commit_all();
    }
    return NEVER;
}

void api_SetDisconnectCallback(blocked *bc, RedisModuleDisconnectFunc callback) { bc->on_disconnect = callback; }
int api_IsBlockedReplyRequest(context *ctx) { return ctx->kind == CONTEXT_UNBLOCKED && ctx->sink; }
int api_IsBlockedTimeoutRequest(context *ctx) { return ctx->kind == CONTEXT_TIMED_OUT; }
void *api_GetBlockedClientPrivateData(context *ctx) {
    return ctx->kind == CONTEXT_UNBLOCKED ? ctx->blocked->data : NULL;
}
blocked *api_GetBlockedClientHandle(context *ctx) { return ctx->blocked; }
int api_BlockedClientDisconnected(context *ctx) { return ctx->kind == CONTEXT_UNBLOCKED && ctx->blocked->client_left; }

/* Time in the background is not part of a command's duration here. */
int api_BlockedClientMeasureTimeStart(blocked *bc) { return api_result(bc != NULL); }
int api_BlockedClientMeasureTimeEnd(blocked *bc) { return api_result(bc != NULL); }

/* Any thread. */
context *api_GetThreadSafeContext(blocked *bc) {
    context *ctx = api_GetDetachedThreadSafeContext(NULL);
    if (!bc) return ctx;
    *ctx = context_for(bc, CONTEXT_THREAD_SAFE);
    ctx->sink = &bc->gathered;
    return ctx;
}
