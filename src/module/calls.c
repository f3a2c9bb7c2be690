/* Commands that a module runs or replicates, and their replies. */
#include <errno.h>
#include <limits.h>

#include "base/mem.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "module/api.h"
#include "resp/reader.h"
#include "script/script.h"

/* Format strings */

static void add_word(buf *words, slice word) { buf_add(words, &word, sizeof word); }

/* A number's word points nowhere until the end, since `digits` may move. */
static bool add_formatted(formatted *f, buf *words, buf *digits, char letter, va_list *args) {
    switch (letter) {
    case 'c': add_word(words, slice_of(va_arg(*args, const char *))); break;
    case 's': add_word(words, string_bytes(va_arg(*args, module_string *))); break;
    case 'b': {
        const char *bytes = va_arg(*args, const char *);
        add_word(words, (slice){bytes ? bytes : "", va_arg(*args, size_t)});
        break;
    }
    case 'l': {
        size_t start = digits->len;
        buf_printf(digits, "%lld", va_arg(*args, long long));
        add_word(words, (slice){NULL, digits->len - start});
        break;
    }
    case 'v': {
        module_string **strings = va_arg(*args, module_string **);
        for (size_t count = va_arg(*args, size_t), i = 0; i < count; i++) add_word(words, string_bytes(strings[i]));
        break;
    }
    case '!': f->replicates = true; break;
    case 'A': f->targets &= ~(unsigned)TO_AOF; break;
    case 'R': f->targets &= ~(unsigned)TO_REPLICAS; break;
    default: return false;
    }
    return true;
}

bool format_words(formatted *f, const char *name, const char *format, va_list args) {
    buf words = {0}, digits = {0};
    bool valid = true;
    va_list rest;
    va_copy(rest, args);
    *f = (formatted){.targets = TO_AOF | TO_REPLICAS};
    add_word(&words, slice_of(name));
    for (; valid && *format; format++) valid = add_formatted(f, &words, &digits, *format, &rest);
    va_end(rest);
    slice *items = (slice *)(void *)words.data;
    f->count = words.len / sizeof(slice);
    for (size_t i = 0, at = 0; i < f->count; i++) {
        if (items[i].ptr) continue;
        items[i].ptr = digits.data + at;
        at += items[i].len;
    }
    f->words = valid ? slices_dup(items, f->count) : NULL;
    buf_free(&words);
    buf_free(&digits);
    return valid;
}

/* Replies of calls */

struct RedisModuleCallReply {
    owned head;
    context *ctx;
    buf bytes; /* only the outermost has them */
    slice encoded;
    resp_item item;
    RedisModuleCallReply *elements; /* made when the first is asked for */
};

static void read_reply(RedisModuleCallReply *r, context *ctx, resp_cursor *cursor) {
    const char *start = cursor->at;
    r->item = resp_skip(cursor);
    r->encoded = (slice){start, (size_t)(cursor->at - start)};
    r->ctx = ctx;
}

static void free_elements(RedisModuleCallReply *r) { /* NOLINT(misc-no-recursion): as deep as the module has walked */
    for (int64_t i = 0; r->elements && i < r->item.number; i++) free_elements(&r->elements[i]);
    mem_free(r->elements);
}

static void release_reply(owned *head) {
    RedisModuleCallReply *r = container_of(head, RedisModuleCallReply, head);
    free_elements(r);
    buf_free(&r->bytes);
    api_Free(r);
}

static RedisModuleCallReply *take_reply(context *ctx, reply *sink) {
    RedisModuleCallReply *r = mem_zalloc(sizeof *r);
    context_own(ctx, &r->head, release_reply);
    if (sink->overflowed) sink->out.len = 0;
    if (sink->out.len == 0) buf_add_text(&sink->out, sink->overflowed ? "-OOM the reply is too large\r\n" : "$-1\r\n");
    r->bytes = sink->out;
    sink->out = (buf){0};
    read_reply(r, ctx, &(resp_cursor){buf_text(&r->bytes)});
    return r;
}

void api_FreeCallReply(RedisModuleCallReply *reply) {
    if (!reply || !reply->bytes.data) return;
    owned_detach(&reply->head);
    release_reply(&reply->head);
}

int api_CallReplyType(RedisModuleCallReply *reply) {
    if (!reply) return REDISMODULE_REPLY_UNKNOWN;
    switch (reply->item.kind) {
    case RESP_STATUS:
    case RESP_STRING: return REDISMODULE_REPLY_STRING;
    case RESP_ERROR: return REDISMODULE_REPLY_ERROR;
    case RESP_INTEGER: return REDISMODULE_REPLY_INTEGER;
    case RESP_NULL: return REDISMODULE_REPLY_NULL;
    default: return REDISMODULE_REPLY_ARRAY;
    }
}

static bool has_text(const RedisModuleCallReply *r) { return r->item.kind <= RESP_STRING; }

size_t api_CallReplyLength(RedisModuleCallReply *reply) {
    if (has_text(reply)) return reply->item.text.len;
    return resp_is_aggregate(&reply->item) ? (size_t)reply->item.number : 0;
}

long long api_CallReplyInteger(RedisModuleCallReply *reply) {
    return reply->item.kind == RESP_INTEGER ? reply->item.number : LLONG_MIN;
}

const char *api_CallReplyStringPtr(RedisModuleCallReply *reply, size_t *len) {
    if (!has_text(reply)) return NULL;
    if (len) *len = reply->item.text.len;
    return reply->item.text.ptr;
}

const char *api_CallReplyProto(RedisModuleCallReply *reply, size_t *len) {
    if (len) *len = reply->encoded.len;
    return reply->encoded.ptr;
}

RedisModuleCallReply *api_CallReplyArrayElement(RedisModuleCallReply *reply, size_t idx) {
    if (!resp_is_aggregate(&reply->item) || idx >= (size_t)reply->item.number) return NULL;
    if (!reply->elements) {
        resp_cursor cursor = {reply->encoded.ptr};
        resp_next(&cursor);
        reply->elements = api_Calloc((size_t)reply->item.number, sizeof *reply);
        for (int64_t i = 0; i < reply->item.number; i++) read_reply(&reply->elements[i], reply->ctx, &cursor);
    }
    return &reply->elements[idx];
}

module_string *api_CreateStringFromCallReply(RedisModuleCallReply *reply) {
    if (reply->item.kind == RESP_INTEGER) return api_CreateStringFromLongLong(reply->ctx, reply->item.number);
    return has_text(reply) ? string_new(reply->ctx, reply->item.text) : NULL;
}

/* Only its nulls are not RESP3 as they are. */
int api_ReplyWithCallReply(context *ctx, RedisModuleCallReply *reply) {
    const char *end = reply->encoded.ptr + reply->encoded.len;
    for (resp_cursor cursor = {reply->encoded.ptr}; ctx->sink && cursor.at < end;) {
        const char *start = cursor.at;
        if (resp_next(&cursor).kind == RESP_NULL && ctx->sink->resp3) {
            reply_null(ctx->sink);
        } else {
            reply_frame(ctx->sink, (slice){start, (size_t)(cursor.at - start)});
        }
    }
    return REDISMODULE_OK;
}

/* Calling */

static bool needs_interpreter(const command *cmd) { return (cmd->categories & category_find(SLICE("scripting"))) != 0; }

static RedisModuleCallReply *run_call(context *ctx, const formatted *f) {
    client caller;
    uint32_t replay = ctx->call ? ctx->call->client->flags & (CLIENT_REPLAY | CLIENT_SPEAKS_5 | CLIENT_SPEAKS_7) : 0;
    if (context_rewritten_db) replay |= CLIENT_REPLAY;
    client_init(&caller, NULL, CLIENT_MODULE | CLIENT_AUTHENTICATED | replay);
    caller.db = ctx->db;
    request r = {.argv = f->words, .argc = f->count, .command = exec_find_command(&caller, f->words, f->count)};
    verdict v = admit(&caller, &r, FROM_MODULE);
    if (!v && needs_interpreter(r.command) && script_is_running()) {
        reply_error(&caller.reply, "ERR A script cannot be started from inside another");
    } else if (!v) {
        unsigned targets = journal_allowed_targets();
        journal_allow_targets(f->replicates ? targets & f->targets : 0);
        exec_nested(&caller, &r);
        journal_allow_targets(targets);
        if (f->replicates && ctx->kind != CONTEXT_THREAD_SAFE) commit_as_transaction();
    }
    RedisModuleCallReply *answer = v ? NULL : take_reply(ctx, &caller.reply);
    client_destroy(&caller);
    if (v) errno = v == REFUSED_HERE ? EPERM : EINVAL;
    return answer;
}

RedisModuleCallReply *api_Call(context *ctx, const char *cmdname, const char *fmt, ...) {
    formatted f;
    va_list args;
    va_start(args, fmt);
    bool valid = format_words(&f, cmdname, fmt, args);
    va_end(args);
    errno = EINVAL;
    if (!valid) return NULL;
    context_note_work();
    if (ctx->module) ctx->module->calls_running++;
    slice *filtered = filters_apply(f.words, &f.count), *given = f.words;
    if (filtered) f.words = filtered;
    RedisModuleCallReply *answer = run_call(ctx, &f);
    int cause = errno;
    if (ctx->module) ctx->module->calls_running--;
    mem_free(filtered);
    mem_free(given);
    errno = cause;
    return answer;
}

/* Replicating */

/* In context.effects, each is followed by its command. */
typedef struct {
    const database *db;
    size_t size;
    unsigned targets;
    bool in_transaction;
} held_effect;

void calls_send_effects(context *ctx) {
    bool in_transaction = false;
    for (size_t at = 0; at < ctx->effects.len;) {
        held_effect e;
        memcpy(&e, ctx->effects.data + at, sizeof e);
        at += sizeof e + e.size;
        if (journal_wants_effects())
            buf_add(journal_begin_module_effect(e.db, e.targets), ctx->effects.data + at - e.size, e.size);
        in_transaction |= e.in_transaction;
    }
    if (in_transaction) commit_as_transaction();
    ctx->effects.len = 0;
}

static void replicate(context *ctx, const slice *words, size_t count, unsigned targets, bool in_transaction) {
    bool at_once = ctx->kind == CONTEXT_THREAD_SAFE;
    journal_add_dirty(1);
    context_note_work();
    if (!journal_wants_effects()) return;
    held_effect e = {ctx->db, 0, targets, in_transaction && !at_once};
    size_t start = ctx->effects.len;
    buf_add(&ctx->effects, &e, sizeof e);
    resp_add_command(&ctx->effects, words, count);
    e.size = ctx->effects.len - start - sizeof e;
    memcpy(ctx->effects.data + start, &e, sizeof e);
    if (at_once) calls_send_effects(ctx);
}

int api_Replicate(context *ctx, const char *cmdname, const char *fmt, ...) {
    formatted f;
    va_list args;
    va_start(args, fmt);
    bool valid = format_words(&f, cmdname, fmt, args) && command_find_for_replay(slice_of(cmdname));
    va_end(args);
    if (valid) replicate(ctx, f.words, f.count, f.targets, true);
    mem_free(f.words);
    return api_result(valid);
}

int api_ReplicateVerbatim(context *ctx) {
    slice *words = mem_realloc_array(NULL, (size_t)ctx->argc + 1, sizeof *words);
    for (int i = 0; i < ctx->argc; i++) words[i] = string_bytes(ctx->argv[i]);
    if (ctx->argc) replicate(ctx, words, (size_t)ctx->argc, TO_AOF | TO_REPLICAS, false);
    mem_free(words);
    return REDISMODULE_OK;
}
