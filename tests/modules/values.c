/* Memory, strings, replies, calls, keys and dictionaries. */
#include <errno.h>

#include "probe.h"

COMMAND(memory) {
    char *bytes = RM(Realloc)(RM(Calloc)(4, 2), 64), *copy = RM(Strdup)("copy"), hex[9] = "";
    unsigned char random[16] = {0};
    RM(GetRandomBytes)(random, sizeof random);
    RM(GetRandomHexChars)(hex, 8);
    SAY("%d %s %d %d", bytes[7], copy, RM(PoolAlloc)(ctx, 0) == NULL, RM(PoolAlloc)(ctx, 9) != NULL);
    SAY("%zu %d %d", strspn(hex, "0123456789abcdef"), memcmp(random, random + 8, 8) != 0,
        RM(Milliseconds)() > 1000000000000);
    RM(Free)(bytes);
    RM(Free)(copy);
    RM(Free)(RM(Alloc)(1));
    RM(Log)(ctx, "WARNING", "line\nbreak %d", 7);
    return reply_said(ctx);
}

COMMAND(later) {
    char *bytes = RM(TryRealloc)(RM(TryCalloc)(2, 2), 8);
    RM(ReplyWithArray)(ctx, 2);
    RM(ReplyWithBool)(ctx, bytes[3] == 0);
    RM(Free)(bytes);
    bytes = RM(TryAlloc)(SIZE_MAX / 4);
    return RM(ReplyWithBool)(ctx, bytes != NULL);
}

/* It gives back what it was given the time before. */
COMMAND(strings) {
    static string *kept;
    RM(AutoMemory)(ctx);
    string *s = RM(CreateStringPrintf)(ctx, "%s-%d", "a", 1), *number = RM(CreateStringFromLongLong)(ctx, -5);
    double real = 0;
    SAY("%d", RM(StringAppendBuffer)(ctx, s, "23456789", 8));
    SAY("%s %lld %d", text_of(RM(CreateStringFromString)(ctx, s)), number_of(number), RM(StringToDouble)(s, &real));
    SAY("%d", RM(StringToDouble)(number, &real));
    SAY("%g %d %s %s", real, RM(StringCompare)(number, s) < 0, text_of(kept), text_of(RM(HoldString)(ctx, number)));
    if (kept) RM(FreeString)(ctx, kept);
    kept = argc > 1 ? argv[1] : NULL;
    if (kept) RM(RetainString)(ctx, kept);
    return reply_said(ctx);
}

COMMAND(replies) {
    if (argc > 1) return RM(WrongArity)(ctx);
    RM(ReplyWithArray)(ctx, REDISMODULE_POSTPONED_ARRAY_LEN);
    RM(ReplyWithArray)(ctx, REDISMODULE_POSTPONED_ARRAY_LEN);
    for (int i = 0; i < 11; i++) RM(ReplyWithLongLong)(ctx, i);
    RM(ReplySetArrayLength)(ctx, 11);
    RM(ReplyWithSimpleString)(ctx, "fine");
    RM(ReplyWithError)(ctx, "OWN error");
    RM(ReplyWithCString)(ctx, "c");
    RM(ReplyWithString)(ctx, argv[0]);
    RM(ReplyWithNull)(ctx);
    RM(ReplyWithDouble)(ctx, 1.5);
    RM(ReplySetArrayLength)(ctx, 7);
    return REDISMODULE_OK;
}

/* CALL format command [word ...] */
COMMAND(call) {
    RedisModuleCallReply *reply = RM(Call)(ctx, text_of(argv[2]), text_of(argv[1]), argv + 3, (size_t)argc - 3);
    if (!reply) return RM(ReplyWithError)(ctx, errno == EPERM ? "CALL elsewhere" : "CALL failed");
    RM(ReplyWithCallReply)(ctx, reply);
    RM(FreeCallReply)(reply);
    return REDISMODULE_OK;
}

COMMAND(call_replies) {
    RM(AutoMemory)(ctx);
    RedisModuleCallReply *count = RM(Call)(ctx, "RPUSH", "sclb", argv[1], "c", 42LL, "b\0b", (size_t)3);
    RedisModuleCallReply *list = RM(Call)(ctx, "LRANGE", "scc", argv[1], "0", "-1"),
                         *error = RM(Call)(ctx, "GET", "s", argv[1]);
    size_t len = 0;
    SAY("%d %lld %d %zu", RM(CallReplyType)(count), RM(CallReplyInteger)(count), RM(CallReplyType)(list),
        RM(CallReplyLength)(list));
    SAY("%s %zu %d", text_of(RM(CreateStringFromCallReply)(RM(CallReplyArrayElement)(list, 1))),
        RM(CallReplyLength)(RM(CallReplyArrayElement)(list, 2)), RM(CallReplyArrayElement)(list, 3) == NULL);
    SAY("%d %.9s %.2s", RM(CallReplyType)(error), RM(CallReplyStringPtr)(error, &len), RM(CallReplyProto)(count, &len));
    SAY("%d %d", RM(CallReplyType)(RM(Call)(ctx, "GET", "c", "missing")), RM(CallReplyType)(RM(Call)(ctx, "GET", "?")));
    return reply_said(ctx);
}

COMMAND(replicate) {
    RM(Replicate)(ctx, "INCR", "c", "second");
    RM(FreeCallReply)(RM(Call)(ctx, "INCR", "!c", "first"));
    RM(FreeCallReply)(RM(Call)(ctx, "INCR", "c", "second"));
    RM(Replicate)(ctx, "INCR", "Rc", "only-logged");
    return RM(ReplyWithLongLong)(ctx, RM(Replicate)(ctx, "NO-SUCH-COMMAND", ""));
}

COMMAND(about) {
    SAY("%d %llu", RM(GetSelectedDb)(ctx), RM(GetClientId)(ctx));
    SAY("%d", RM(GetContextFlags)(ctx) & 0x7ffff);
    if (argc > 1) SAY("%d", RM(SelectDb)(ctx, (int)number_of(argv[1])));
    return reply_said(ctx);
}

static RedisModuleKey *open_to_write(RedisModuleCtx *ctx, string *name) {
    RM(AutoMemory)(ctx);
    return RM(OpenKey)(ctx, name, REDISMODULE_READ | REDISMODULE_WRITE);
}

COMMAND(string_key) {
    RedisModuleKey *key = open_to_write(ctx, argv[1]), *again = open_to_write(ctx, argv[1]);
    size_t len = 9;
    SAY("%d %d %d", RM(OpenKey)(ctx, argv[1], REDISMODULE_READ) == NULL, RM(KeyType)(key), RM(SetExpire)(key, 1000));
    SAY("%d", RM(StringSet)(key, string_of(ctx, "hello")));
    SAY("%d", RM(SetExpire)(key, 100000));
    SAY("%d", RM(StringTruncate)(key, 4));
    RM(StringDMA)(key, &len, REDISMODULE_WRITE)[0] = 'b';
    SAY("%zu %d %d %d", len, RM(KeyType)(key), RM(GetExpire)(key) > 90000, RM(ListPush)(key, 0, argv[1]));
    SAY("%d", RM(StringTruncate)(key, 6));
    RM(CloseKey)(again);
    RM(ReplicateVerbatim)(ctx);
    return reply_said(ctx);
}

COMMAND(list_key) {
    RedisModuleKey *key = open_to_write(ctx, argv[1]);
    RM(ListPush)(key, REDISMODULE_LIST_TAIL, string_of(ctx, "b"));
    RM(ListPush)(key, REDISMODULE_LIST_HEAD, string_of(ctx, "a"));
    RM(ListPush)(key, REDISMODULE_LIST_TAIL, string_of(ctx, "c"));
    SAY("%s", text_of(RM(ListPop)(key, REDISMODULE_LIST_TAIL)));
    SAY("%zu", RM(ValueLength)(key));
    return reply_said(ctx);
}

COMMAND(hash_key) {
    RedisModuleKey *key = open_to_write(ctx, argv[1]);
    string *one = string_of(ctx, "1"), *found = NULL, *missing = one;
    int exists = 0;
    SAY("%d", RM(HashSet)(key, REDISMODULE_HASH_CFIELDS, "a", one, "b", one, "a", argv[1], NULL));
    SAY("%d", RM(HashSet)(key, REDISMODULE_HASH_XX, one, one, NULL));
    SAY("%d", RM(HashSet)(key, REDISMODULE_HASH_CFIELDS, "b", REDISMODULE_HASH_DELETE,
                          NULL)); /* NOLINT(performance-no-int-to-ptr) */
    RM(HashGet)(key, REDISMODULE_HASH_CFIELDS, "a", &found, "b", &missing, NULL);
    RM(HashGet)(key, REDISMODULE_HASH_CFIELDS | REDISMODULE_HASH_EXISTS, "a", &exists, NULL);
    SAY("%s %s %d %zu", text_of(found), text_of(missing), exists, RM(ValueLength)(key));
    SAY("%d", RM(UnlinkKey)(key));
    SAY("%d %d", RM(DeleteKey)(key), RM(KeyType)(key));
    return reply_said(ctx);
}

static void walk(RedisModuleKey *key, int (*step)(RedisModuleKey *)) {
    for (double score; !RM(ZsetRangeEndReached)(key); step(key)) {
        const char *member = text_of(RM(ZsetRangeCurrentElement)(key, &score));
        SAY("%s=%g", member, score);
    }
    RM(ZsetRangeStop)(key);
    SAY("|");
}

COMMAND(zset_key) {
    RedisModuleKey *key = open_to_write(ctx, argv[1]);
    string *a = string_of(ctx, "a"), *b = string_of(ctx, "b"), *c = string_of(ctx, "c");
    int flags[3] = {0, REDISMODULE_ZADD_NX, 0}, deleted = 0;
    double score = 0;
    RM(ZsetAdd)(key, 1, a, &flags[0]);
    RM(ZsetAdd)(key, 5, a, &flags[1]);
    RM(ZsetAdd)(key, 1, b, NULL);
    RM(ZsetAdd)(key, 1, c, NULL);
    RM(ZsetFirstInLexRange)(key, string_of(ctx, "(a"), string_of(ctx, "+"));
    walk(key, RM(ZsetRangeNext));
    RM(ZsetLastInLexRange)(key, string_of(ctx, "-"), string_of(ctx, "[b"));
    walk(key, RM(ZsetRangePrev));
    RM(ZsetIncrby)(key, 2, b, &flags[2], &score);
    RM(ZsetFirstInScoreRange)(key, 1, 3, 0, 1);
    walk(key, RM(ZsetRangeNext));
    RM(ZsetLastInScoreRange)(key, 1, REDISMODULE_POSITIVE_INFINITE, 1, 0);
    walk(key, RM(ZsetRangePrev));
    RM(ZsetRem)(key, a, &deleted);
    SAY("%d %d %d %g %d %d", flags[0], flags[1], flags[2], score, deleted, RM(ZsetScore)(key, a, &(double){0}));
    return reply_said(ctx);
}

COMMAND(dictionary) {
    RedisModuleDict *d = RM(CreateDict)(NULL);
    RM(AutoMemory)(ctx);
    string *b = string_of(ctx, "b");
    void *value = NULL;
    int absent = 0;
    for (char key[] = "a"; key[0] <= 'z'; key[0]++) RM(DictSetC)(d, key, 1, "old");
    SAY("%d", RM(DictSet)(d, b, "new"));
    SAY("%d", RM(DictReplace)(d, b, "new"));
    SAY("%d", RM(DictReplaceC)(d, "bb", 2, "added"));
    SAY("%s", (char *)RM(DictGet)(d, b, NULL));
    RM(DictDel)(d, b, (void *)&value);
    RM(DictGetC)(d, "b", 1, &absent);
    SAY("%s %d %d %d", (char *)value, absent, RM(DictDelC)(d, "b", 1, NULL), (int)RM(DictSize)(d));
    RedisModuleDictIter *it = RM(DictIteratorStart)(d, ">=", b);
    SAY("%s", text_of(RM(DictNext)(ctx, it, &value)));
    SAY("%.1s", (char *)RM(DictNextC)(it, NULL, NULL));
    SAY("%d %d", RM(DictCompare)(it, ">", b), RM(DictCompareC)(it, "<=", "b", 1));
    RM(DictIteratorReseek)(it, "<", b);
    SAY("%s", text_of(RM(DictPrev)(ctx, it, NULL)));
    SAY("%s", text_of(RM(DictPrev)(ctx, it, NULL)));
    SAY("%d", RM(DictIteratorReseekC)(it, "$", NULL, 0));
    SAY("%.1s", (char *)RM(DictPrevC)(it, NULL, NULL));
    RM(DictIteratorStop)(it);
    it = RM(DictIteratorStartC)(d, "==", "no", 2);
    SAY("%s", text_of(RM(DictNext)(ctx, it, NULL)));
    RM(DictIteratorStop)(it);
    RM(FreeDict)(NULL, d);
    return reply_said(ctx);
}

/* Its keys are the words that start with k. */
COMMAND(own_keys) {
    if (!RM(IsKeysPositionRequest)(ctx)) return RM(ReplyWithNull)(ctx);
    for (int at = 1; at < argc; at++) {
        if (text_of(argv[at])[0] == 'k') RM(KeyAtPos)(ctx, at);
    }
    return REDISMODULE_OK;
}

static int answer(void) { return 42; }

/* The server has a function of this name, which must not take this one's place. */
int list_new(void) { return 7; }
COMMAND(own_symbol) { return RM(ReplyWithLongLong)(ctx, list_new()); }

int RedisModule_OnLoad(RedisModuleCtx *ctx, RedisModuleString **argv, int argc) {
    if (RedisModule_Init(ctx, "values", 3, REDISMODULE_APIVER_1) == REDISMODULE_ERR) return REDISMODULE_ERR;
    void *unknown = NULL;
    int wrong = RM(GetApi)("RedisModule_NoSuchFunction", (void *)&unknown) != REDISMODULE_ERR ||
                !ADD("GET", memory, "", 0) || !ADD("x", memory, "no-such-flag", 0);
    RM(ExportSharedAPI)(ctx, "answer", (void *)answer);
    wrong |= ADD("v.memory", memory, "", 0) | ADD("v.later", later, "", 0) | ADD("v.strings", strings, "", 0) |
             ADD("V.Replies", replies, "readonly fast", 0) | ADD("v.call", call, "", 0) |
             ADD("v.callreplies", call_replies, "write", 1) | ADD("v.replicate", replicate, "write", 0) |
             ADD("v.about", about, "", 0) | ADD("v.string", string_key, "write deny-oom", 1) |
             ADD("v.list", list_key, "write", 1) | ADD("v.hash", hash_key, "write", 1) |
             ADD("v.zset", zset_key, "write", 1) | ADD("v.dict", dictionary, "deny-script", 0) |
             ADD("v.keys", own_keys, "readonly getkeys-api", 0) | ADD("v.symbol", own_symbol, "", 0);
    return wrong || (argc > 0 && strcmp(text_of(argv[0]), "fail") == 0);
}
