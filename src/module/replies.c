/* A module's replies. A thread with a blocked client's context may write them without the lock. */
#include "module/api.h"

/* Writes to the context's sink, if it has one, with a function that takes the sink first. */
#define REPLY(ctx, function, ...) ((ctx)->sink ? function((ctx)->sink, __VA_ARGS__) : (void)0, REDISMODULE_OK)

int api_ReplyWithLongLong(context *ctx, long long ll) { return REPLY(ctx, reply_int, ll); }
int api_ReplyWithDouble(context *ctx, double d) { return REPLY(ctx, reply_double, d); }
int api_ReplyWithSimpleString(context *ctx, const char *msg) { return REPLY(ctx, reply_status, slice_of(msg)); }
int api_ReplyWithString(context *ctx, module_string *str) { return REPLY(ctx, reply_bulk, string_bytes(str)); }
int api_ReplyWithStringBuffer(context *ctx, const char *buf, size_t len) {
    return REPLY(ctx, reply_bulk, ((slice){buf ? buf : "", len}));
}
int api_ReplyWithCString(context *ctx, const char *buf) {
    return buf ? REPLY(ctx, reply_text, buf) : api_ReplyWithNull(ctx);
}

int api_ReplyWithNull(context *ctx) {
    if (ctx->sink) reply_null(ctx->sink);
    return REDISMODULE_OK;
}

int api_ReplyWithBool(context *ctx, int b) {
    if (!ctx->sink || !ctx->sink->resp3) return api_ReplyWithLongLong(ctx, b != 0);
    return REPLY(ctx, reply_encoded, b ? SLICE("#t\r\n") : SLICE("#f\r\n"));
}

/* The server's tally of errors belongs to the main thread. */
int api_ReplyWithError(context *ctx, const char *err) {
    if (ctx->kind != CONTEXT_THREAD_SAFE || !ctx->sink) return REPLY(ctx, reply_error, err);
    size_t start = ctx->sink->out.len;
    reply_status(ctx->sink, slice_of(err));
    if (!ctx->sink->overflowed) ctx->sink->out.data[start] = '-';
    return REDISMODULE_OK;
}

int api_WrongArity(context *ctx) {
    buf error = {0};
    buf_printf(&error, ERR_ARITY_FORMAT, ctx->argc ? ctx->argv[0]->bytes : "");
    api_ReplyWithError(ctx, buf_text(&error));
    buf_free(&error);
    return REDISMODULE_OK;
}

int api_ReplyWithArray(context *ctx, long len) {
    if (len >= 0 || !ctx->sink) return REPLY(ctx, reply_array, (size_t)len);
    reply_opening opening = reply_open(ctx->sink, SHAPE_ARRAY, 1);
    buf_add(&ctx->open_arrays, &opening, sizeof opening);
    return REDISMODULE_OK;
}

void api_ReplySetArrayLength(context *ctx, long len) {
    if (!ctx->sink) return;
    if (ctx->open_arrays.len == 0) {
        api_Log(ctx, "warning", "ReplySetArrayLength was called with no array open");
        return;
    }
    reply_opening opening;
    ctx->open_arrays.len -= sizeof opening;
    memcpy(&opening, ctx->open_arrays.data + ctx->open_arrays.len, sizeof opening);
    reply_close(ctx->sink, opening, (size_t)max_i64(len, 0));
}
