/* What happens after a command has returned: blocked clients, threads, timers, filters and the cluster's messages. */
#include <pthread.h>

#include "probe.h"

static RedisModuleBlockedClient *waiting;

COMMAND(on_reply) {
    SAY("reply:%d%d", RM(IsBlockedReplyRequest)(ctx), RM(GetBlockedClientHandle)(ctx) == waiting);
    RM(ReplyWithArray)(ctx, 2);
    RM(ReplyWithString)(ctx, argv[1]);
    return RM(ReplyWithCString)(ctx, RM(GetBlockedClientPrivateData)(ctx));
}

COMMAND(on_timeout) { return RM(ReplyWithLongLong)(ctx, RM(IsBlockedTimeoutRequest)(ctx)); }

static void on_disconnect(RedisModuleCtx *ctx, RedisModuleBlockedClient *bc) { SAY("left:%d", ctx && bc == waiting); }

static void free_data(RedisModuleCtx *ctx, void *data) {
    SAY("freed:%d", RM(BlockedClientDisconnected)(ctx));
    RM(Free)(data);
}

COMMAND(wait_for_release) {
    waiting = RM(BlockClient)(ctx, on_reply, on_timeout, free_data, number_of(argv[1]));
    RM(SetDisconnectCallback)(waiting, on_disconnect);
    return REDISMODULE_OK;
}

COMMAND(release) {
    return RM(ReplyWithLongLong)(ctx, argc > 1 ? RM(UnblockClient)(waiting, RM(Strdup)(text_of(argv[1])))
                                               : RM(AbortBlock)(waiting));
}
COMMAND(story) { return reply_said(ctx); }

static void *count_up(void *bc) {
    RedisModuleCtx *ctx = RM(GetThreadSafeContext)(bc);
    RM(BlockedClientMeasureTimeStart)(bc);
    for (int i = 0; i < 100; i++) {
        RM(ThreadSafeContextLock)(ctx);
        RM(FreeCallReply)(RM(Call)(ctx, "INCR", "c", "n"));
        RM(Replicate)(ctx, "INCR", "c", "n");
        RM(ThreadSafeContextUnlock)(ctx);
    }
    RM(BlockedClientMeasureTimeEnd)(bc);
    RM(ReplyWithError)(ctx, "DONE in a thread");
    RM(FreeThreadSafeContext)(ctx);
    RM(UnblockClient)(bc, NULL);
    return NULL;
}

/* It also keeps 8 MB for good. */
static void *push_unasked(void *ctx) {
    static void *volatile kept;
    kept = RM(Realloc)(kept, 8 << 20);
    RM(ThreadSafeContextLock)(ctx);
    RM(FreeCallReply)(RM(Call)(ctx, "RPUSH", "!cc", "jobs", "unasked"));
    RM(FreeThreadSafeContext)(ctx);
    RM(ThreadSafeContextUnlock)(NULL);
    return NULL;
}

static int start_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    return pthread_create(&thread, NULL, work, argument) || pthread_detach(thread);
}

COMMAND(count_in_thread) { return start_thread(count_up, RM(BlockClient)(ctx, NULL, NULL, NULL, 0)); }
COMMAND(push_in_thread) {
    return RM(ReplyWithLongLong)(ctx, start_thread(push_unasked, RM(GetDetachedThreadSafeContext)(ctx)));
}

static void fire(RedisModuleCtx *ctx, void *name) { RM(FreeCallReply)(RM(Call)(ctx, "RPUSH", "!cc", "fired", name)); }

COMMAND(timers) {
    RedisModuleTimerID never = RM(CreateTimer)(ctx, 60000, fire, "never");
    uint64_t left = 0;
    void *data = NULL;
    RM(CreateTimer)(ctx, 60, fire, "second");
    RM(CreateTimer)(ctx, 10, fire, "first");
    RM(GetTimerInfo)(ctx, never, &left, NULL);
    RM(StopTimer)(ctx, never, &data);
    SAY("%d %s %d", left > 50000, (char *)data, RM(StopTimer)(ctx, never, NULL));
    return reply_said(ctx);
}

/* SHOUT x a becomes ECHO a! */
static void translate(RedisModuleCommandFilterCtx *request) {
    if (strcmp(text_of(RM(CommandFilterArgGet)(request, 0)), "SHOUT") != 0 || RM(CommandFilterArgsCount)(request) != 3)
        return;
    RM(CommandFilterArgReplace)(request, 0, string_of(NULL, "ECHO"));
    RM(CommandFilterArgInsert)
    (request, 3, RM(CreateStringPrintf)(NULL, "%s!", text_of(RM(CommandFilterArgGet)(request, 2))));
    RM(CommandFilterArgDelete)(request, 1);
    RM(CommandFilterArgDelete)(request, 1);
}

COMMAND(toggle_filter) {
    static RedisModuleCommandFilter *filter;
    if (filter) RM(UnregisterCommandFilter)(ctx, filter);
    filter = filter ? NULL : RM(RegisterCommandFilter)(ctx, translate, REDISMODULE_CMDFILTER_NOSELF);
    return RM(ReplyWithLongLong)(ctx, RM(Call)(ctx, "SHOUT", "cc", "x", "a") == NULL);
}

COMMAND(use_shared) {
    int (*answer)(void) = (int (*)(void))RM(GetSharedAPI)(ctx, "answer");
    return RM(ReplyWithLongLong)(ctx, answer ? answer() : -1);
}

static void receive(RedisModuleCtx *ctx, const char *sender, uint8_t type, const unsigned char *payload, uint32_t len) {
    SAY("%.40s %d %.*s %d", sender, type, (int)len, (const char *)payload, RM(GetSelectedDb)(ctx));
}

COMMAND(cluster) {
    size_t count = 0;
    char **ids = RM(GetClusterNodesList)(ctx, &count), ip[46] = "";
    int port = 0, flags = 0;
    const char *own = RM(GetMyClusterID)();
    if (own) RM(GetClusterNodeInfo)(ctx, own, ip, NULL, &port, &flags);
    if (argc > 1) RM(SetClusterFlags)(ctx, (uint64_t)number_of(argv[1]));
    SAY("%zu %zu %d %d %d", RM(GetClusterSize)(), count, port, flags,
        RM(SendClusterMessage)(ctx, NULL, 3, (unsigned char *)"hi", 2));
    RM(FreeClusterNodesList)(ids);
    return reply_said(ctx);
}

int RedisModule_OnLoad(RedisModuleCtx *ctx, __attribute__((unused)) RedisModuleString **argv,
                       __attribute__((unused)) int argc) {
    if (RM(IsModuleNameBusy) && RM(IsModuleNameBusy)("laterwork")) return REDISMODULE_ERR;
    if (RedisModule_Init(ctx, "laterwork", 1, REDISMODULE_APIVER_1) == REDISMODULE_ERR) return REDISMODULE_ERR;
    RM(SetModuleAttribs)(ctx, "ignored", 2, REDISMODULE_APIVER_1);
    RM(RegisterClusterMessageReceiver)(ctx, 3, receive);
    return ADD("l.wait", wait_for_release, "", 0) | ADD("l.release", release, "", 0) | ADD("l.story", story, "", 0) |
           ADD("l.count", count_in_thread, "write", 0) | ADD("l.push", push_in_thread, "write", 0) |
           ADD("l.timers", timers, "write", 0) | ADD("l.filter", toggle_filter, "", 0) |
           ADD("l.shared", use_shared, "", 0) | ADD("l.cluster", cluster, "", 0);
}
