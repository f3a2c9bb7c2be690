/* What the test modules share. Most of their commands try a group of functions and reply with a line of results. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "module/redismodule.h"

#define RM(name) RedisModule_##name
#define COMMAND(name)                                                                                                  \
    static int name(RedisModuleCtx *ctx, __attribute__((unused)) RedisModuleString **argv,                             \
                    __attribute__((unused)) int argc)
#define SAY(...)                                                                                                       \
    (snprintf(said + strlen(said), sizeof said - strlen(said), __VA_ARGS__),                                           \
     strncat(said, " ", sizeof said - strlen(said) - 1))
#define ADD(name, function, flags, first) RM(CreateCommand)(ctx, name, function, flags, first, first, 1)

typedef RedisModuleString string;

static char said[4096];

static inline int reply_said(RedisModuleCtx *ctx) {
    RM(ReplyWithStringBuffer)(ctx, said, said[0] ? strlen(said) - 1 : 0);
    said[0] = '\0';
    return REDISMODULE_OK;
}

static inline const char *text_of(const string *s) { return s ? RM(StringPtrLen)(s, NULL) : "none"; }
static inline string *string_of(RedisModuleCtx *ctx, const char *text) {
    return RM(CreateString)(ctx, text, strlen(text));
}

static inline long long number_of(const string *s) {
    long long number = 0;
    RM(StringToLongLong)(s, &number);
    return number;
}
