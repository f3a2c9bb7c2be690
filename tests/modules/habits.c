/* What real modules do, although the interface does not promise that it works. */
#include "probe.h"

static RedisModuleType *type;

static void save(RedisModuleIO *io, void *value) { RM(SaveString)(io, value); }
static void *load(RedisModuleIO *io, __attribute__((unused)) int version) { return RM(LoadString)(io); }

static void value_free(void *value) {
    RedisModuleCtx *ctx = RM(GetThreadSafeContext)(NULL);
    if (strcmp(text_of(value), "loud") == 0) RM(Replicate)(ctx, "PING", "");
    RM(FreeThreadSafeContext)(ctx);
    RM(FreeString)(NULL, value);
}

static void rewrite_by_dump(RedisModuleIO *io, string *key, __attribute__((unused)) void *value) {
    RedisModuleCtx *ctx = RM(GetThreadSafeContext)(NULL);
    RM(AutoMemory)(ctx);
    RedisModuleCallReply *dump = RM(Call)(ctx, "DUMP", "s", key);
    size_t len = 0;
    const char *payload = dump ? RM(CallReplyStringPtr)(dump, &len) : NULL;
    if (payload) RM(EmitAOF)(io, "RESTORE", "slb", key, 0LL, payload, len);
    RM(FreeThreadSafeContext)(ctx);
}

/* It is replicated even when it fails. */
COMMAND(add) {
    RM(AutoMemory)(ctx);
    RM(ReplicateVerbatim)(ctx);
    if (argc != 3) return RM(WrongArity)(ctx);
    RedisModuleKey *key = RM(OpenKey)(ctx, argv[1], REDISMODULE_WRITE);
    if (RM(KeyType)(key) != REDISMODULE_KEYTYPE_EMPTY) return RM(ReplyWithError)(ctx, "ERR item exists");
    RM(ModuleTypeSetValue)(key, type, RM(CreateStringFromString)(NULL, argv[2]));
    return RM(ReplyWithSimpleString)(ctx, "OK");
}

COMMAND(c_length) {
    RM(AutoMemory)(ctx);
    size_t len;
    const char *text = RM(StringDMA)(RM(OpenKey)(ctx, argv[1], REDISMODULE_READ), &len, REDISMODULE_READ);
    return RM(ReplyWithLongLong)(ctx, (long long)strlen(text));
}

/* It deletes as it walks, and at c starts a new iterator from the key of one that it has stopped. */
COMMAND(drain) {
    RM(AutoMemory)(ctx);
    RedisModuleDict *d = RM(CreateDict)(ctx);
    for (char *key = "abcdef"; *key; key++) RM(DictSetC)(d, key, 1, NULL);
    RedisModuleDictIter *it = RM(DictIteratorStartC)(d, "^", NULL, 0);
    for (char *key; (key = RM(DictNextC)(it, NULL, NULL));) {
        SAY("%c", *key);
        RM(DictDelC)(d, key, 1, NULL);
        if (*key != 'c') continue;
        RM(DictIteratorStop)(it);
        it = RM(DictIteratorStartC)(d, ">", key, 1);
    }
    RM(DictIteratorStop)(it);
    return reply_said(ctx);
}

static void fire(RedisModuleCtx *ctx, void *name) {
    RM(FreeCallReply)(RM(Call)(ctx, "APPEND", "cs", "order", name));
    RM(FreeString)(NULL, name);
}

COMMAND(timers) {
    for (int i = 0; i < 10; i++) RM(CreateTimer)(ctx, 1, fire, RM(CreateStringFromLongLong)(NULL, i));
    return RM(ReplyWithNull)(ctx);
}

COMMAND(own_name) { return RM(ReplyWithString)(ctx, argv[0]); }

/* With an argument, it only adds a command of that name. */
int RedisModule_OnLoad(RedisModuleCtx *ctx, RedisModuleString **argv, int argc) {
    RedisModuleTypeMethods methods = {
        .version = 1, .rdb_load = load, .rdb_save = save, .aof_rewrite = rewrite_by_dump, .free = value_free};
    if (RedisModule_Init(ctx, "habits", 1, REDISMODULE_APIVER_1) == REDISMODULE_ERR) return REDISMODULE_ERR;
    if (argc > 0) return ADD(text_of(argv[0]), own_name, "", 0);
    RedisModuleCtx *caller = RM(GetThreadSafeContext)(NULL);
    RM(AutoMemory)(caller);
    const char *info = RM(CallReplyStringPtr)(RM(Call)(caller, "INFO", "c", "all"), NULL);
    int knows_version = strstr(info, "# Server\r\nredis_version:") == info;
    RM(FreeThreadSafeContext)(caller);
    type = RM(CreateDataType)(ctx, "habittype", 0, &methods);
    return !knows_version | ADD("h.add", add, "write", 1) | ADD("h.strlen", c_length, "readonly", 1) |
           ADD("h.drain", drain, "", 0) | ADD("h.timers", timers, "write", 0);
}
