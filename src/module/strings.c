/* Counted strings. Any thread may use those that it holds a reference to. */
#include "base/mem.h"
#include "base/num.h"
#include "module/api.h"

static void drop_reference(owned *head) {
    module_string *s = container_of(head, module_string, head);
    if (--s->references > 0) return;
    owned_detach(head);
    if (s->bytes != s->own_bytes) mem_free(s->bytes);
    api_Free(s);
}

module_string *string_new(context *ctx, slice bytes) {
    module_string *s = api_Alloc(sizeof *s + bytes.len + 1);
    context_own(ctx, &s->head, drop_reference);
    atomic_init(&s->references, 1);
    s->len = bytes.len;
    s->bytes = s->own_bytes;
    *copy_bytes(s->bytes, bytes.ptr, bytes.len) = '\0';
    return s;
}

module_string **strings_new(const slice *words, size_t count) {
    module_string **strings = (module_string **)mem_realloc_array(NULL, count + 1, sizeof(module_string *));
    for (size_t i = 0; i < count; i++) strings[i] = string_new(NULL, words[i]);
    strings[count] = NULL;
    return strings;
}

void strings_free(module_string **strings, size_t count) {
    for (size_t i = 0; i < count; i++) api_FreeString(NULL, strings[i]);
    mem_free((void *)strings);
}

module_string *api_CreateString(context *ctx, const char *ptr, size_t len) {
    if (ptr || len == 0) return string_new(ctx, (slice){ptr ? ptr : "", len});
    char *zeros = mem_zalloc(len);
    module_string *s = string_new(ctx, (slice){zeros, len});
    mem_free(zeros);
    return s;
}

module_string *api_CreateStringFromString(context *ctx, const module_string *str) {
    return string_new(ctx, string_bytes(str));
}
module_string *api_HoldString(context *ctx, module_string *str) { return string_new(ctx, string_bytes(str)); }

module_string *api_CreateStringFromLongLong(context *ctx, long long ll) {
    char digits[NUM_INT_SIZE];
    return string_new(ctx, (slice){digits, (size_t)(num_format_i64(digits, ll) - digits)});
}

module_string *api_CreateStringPrintf(context *ctx, const char *fmt, ...) {
    buf text = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    module_string *s = string_new(ctx, buf_slice(&text));
    buf_free(&text);
    return s;
}

static bool take_from(const context *ctx, module_string *s) {
    return ctx && ctx->releases_all && s->head.owner == ctx && owned_detach(&s->head);
}

void api_FreeString(context *ctx, module_string *str) {
    if (!str) return;
    take_from(ctx, str);
    drop_reference(&str->head);
}

void api_RetainString(context *ctx, module_string *str) {
    if (!take_from(ctx, str)) str->references++;
}

int api_StringAppendBuffer(context *ctx, module_string *str, const char *buf, size_t len) {
    if (str->references > 1) {
        api_Log(ctx, "warning", "A string with several references cannot be appended to");
        return REDISMODULE_ERR;
    }
    size_t total = str->len + len;
    char *old = str->bytes;
    if (old == str->own_bytes || mem_size_of(old) <= total)
        str->bytes = memcpy(api_Alloc(total + total / 2 + 1), old, str->len);
    *copy_bytes(str->bytes + str->len, buf, len) = '\0';
    if (old != str->bytes && old != str->own_bytes) api_Free(old);
    str->len = total;
    return REDISMODULE_OK;
}

const char *api_StringPtrLen(const module_string *str, size_t *len) {
    slice bytes = str ? string_bytes(str) : SLICE("(NULL string reply referenced in module)");
    if (len) *len = bytes.len;
    return bytes.ptr;
}

int api_StringToLongLong(const module_string *str, long long *ll) {
    int64_t value;
    if (!num_parse_i64(string_bytes(str), &value)) return REDISMODULE_ERR;
    *ll = value;
    return REDISMODULE_OK;
}

int api_StringToDouble(const module_string *str, double *d) {
    return api_result(num_parse_double(string_bytes(str), d));
}
int api_StringCompare(module_string *a, module_string *b) { return slice_compare(string_bytes(a), string_bytes(b)); }
