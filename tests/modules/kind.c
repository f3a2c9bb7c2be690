/* A data type, whose values are a number, with a count of those that are alive as its own data. */
#include "probe.h"

static RedisModuleType *type;
static long long alive, aux_seen;

static void *value_new(long long number) {
    long long *value = RM(Alloc)(sizeof *value);
    *value = number;
    alive++;
    return value;
}

static void value_free(void *value) {
    RM(Free)(value);
    alive--;
}

static void save(RedisModuleIO *io, void *value) {
    string *text = string_of(RM(GetContextFromIO)(io), "ab");
    RM(SaveUnsigned)(io, (uint64_t) * (long long *)value);
    RM(SaveSigned)(io, -2);
    if (RM(GetKeyNameFromIO)(io)) RM(SaveString)(io, text);
    RM(SaveDouble)(io, 1.5);
    RM(SaveFloat)(io, 1.5F);
    RM(FreeString)(NULL, text);
}

static void *load(RedisModuleIO *io, int version) {
    long long number = (long long)RM(LoadUnsigned)(io);
    int sound = RM(LoadSigned)(io) == -2 && version == 5;
    string *text = RM(LoadString)(io);
    sound &= strcmp(text_of(text), "ab") == 0;
    if (text) RM(FreeString)(NULL, text);
    sound &= RM(LoadDouble)(io) == 1.5;
    sound &= RM(LoadFloat)(io) == 1.5F;
    if (sound && !RM(IsIOError)(io)) return value_new(number);
    RM(LogIOError)(io, "warning", "unsound");
    return NULL;
}

static void rewrite(RedisModuleIO *io, string *key, void *value) {
    RM(EmitAOF)(io, "k.set", "sl", key, *(long long *)value);
}

static size_t usage(const void *value) { return (size_t) * (const long long *)value; }

static void digest(RedisModuleDigest *md, void *value) {
    RM(DigestAddLongLong)(md, *(long long *)value);
    RM(DigestAddStringBuffer)(md, (unsigned char *)"ab", 2);
    RM(DigestEndSequence)(md);
}

static void save_aux(RedisModuleIO *io, int when) { RM(SaveStringBuffer)(io, "xyz", (size_t)when); }

static int load_aux(RedisModuleIO *io, int version, int when) {
    size_t len = 0;
    RM(Free)(RM(LoadStringBuffer)(io, &len));
    aux_seen = aux_seen * 10 + (long long)len;
    return version != 5 || len != (size_t)when;
}

COMMAND(set) {
    RedisModuleKey *key = RM(OpenKey)(ctx, argv[1], REDISMODULE_WRITE);
    RM(ModuleTypeSetValue)(key, type, value_new(number_of(argv[2])));
    RM(CloseKey)(key);
    RM(ReplicateVerbatim)(ctx);
    RM(NotifyKeyspaceEvent)(ctx, REDISMODULE_NOTIFY_GENERIC, "k.set", argv[1]);
    return RM(ReplyWithSimpleString)(ctx, "OK");
}

COMMAND(get) {
    RM(AutoMemory)(ctx);
    RedisModuleKey *key = RM(OpenKey)(ctx, argv[1], REDISMODULE_READ);
    if (RM(ModuleTypeGetType)(key) != type) return RM(ReplyWithNull)(ctx);
    return RM(ReplyWithLongLong)(ctx, *(long long *)RM(ModuleTypeGetValue)(key));
}

COMMAND(counts) {
    SAY("%lld %lld", alive, aux_seen);
    return reply_said(ctx);
}

static int note_event(RedisModuleCtx *ctx, int class, const char *event, string *key) {
    if (strcmp(text_of(key), "events") == 0) return class;
    RM(AutoMemory)(ctx);
    RM(Call)(ctx, "RPUSH", "!cs", "events", RM(CreateStringPrintf)(ctx, "%s:%s:%lld", event, text_of(key), alive));
    return REDISMODULE_OK;
}

COMMAND(listen) {
    return RM(ReplyWithLongLong)(ctx, RM(SubscribeToKeyspaceEvents)(ctx, REDISMODULE_NOTIFY_ALL, note_event));
}

int RedisModule_OnLoad(RedisModuleCtx *ctx, RedisModuleString **argv, int argc) {
    RedisModuleTypeMethods methods = {REDISMODULE_TYPE_METHOD_VERSION,
                                      load,
                                      save,
                                      rewrite,
                                      usage,
                                      digest,
                                      value_free,
                                      load_aux,
                                      save_aux,
                                      REDISMODULE_AUX_BEFORE_RDB | REDISMODULE_AUX_AFTER_RDB};
    if (RedisModule_Init(ctx, "kind", 1, REDISMODULE_APIVER_1) == REDISMODULE_ERR) return REDISMODULE_ERR;
    if (argc > 0) RM(SetModuleOptions)(ctx, (int)number_of(argv[0]));
    type = RM(CreateDataType)(ctx, "probetype", 5, &methods);
    return !type || RM(CreateDataType)(ctx, "othertype", 1024, &methods) ||
           RM(CreateDataType)(ctx, "short", 1, &methods) || ADD("k.set", set, "write deny-oom", 1) ||
           ADD("k.get", get, "readonly", 1) || ADD("k.counts", counts, "", 0) || ADD("k.listen", listen, "", 0);
}
