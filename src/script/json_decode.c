/* The text is a Lua string, so a NUL follows it; as in 5.0, the first NUL ends it. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "script/json.h"

/* A punctuation token's kind is its character. */
enum {
    TOKEN_END = '\0',
    TOKEN_STRING = 's',
    TOKEN_NUMBER = 'n',
    TOKEN_BOOLEAN = 'b',
    TOKEN_NULL = '0',
    TOKEN_BAD = '!'
};

typedef struct {
    lua_State *lua;
    const json_options *options;
    const char *text, *at;

    /* The latest token. A scalar's value is on the stack. */
    char kind;
    const char *start;
    const char *fault; /* for TOKEN_BAD */
} parser;

static const char *token_name(const parser *p) {
    switch (p->kind) {
    case '{': return "T_OBJ_BEGIN";
    case '}': return "T_OBJ_END";
    case '[': return "T_ARR_BEGIN";
    case ']': return "T_ARR_END";
    case ':': return "T_COLON";
    case ',': return "T_COMMA";
    case TOKEN_END: return "T_END";
    case TOKEN_STRING: return "T_STRING";
    case TOKEN_NUMBER: return "T_NUMBER";
    case TOKEN_BOOLEAN: return "T_BOOLEAN";
    case TOKEN_NULL: return "T_NULL";
    default: return p->fault;
    }
}

static _Noreturn void expected(const parser *p, const char *what) {
    vm_fail(p->lua, "Expected %s but found %s at character %d", what, token_name(p), (int)(p->start - p->text + 1));
}

static char bad_token(parser *p, const char *fault) {
    p->start = p->at;
    p->fault = fault;
    return TOKEN_BAD;
}

/* The code unit of a \uXXXX escape at `at`, or -1. */
static int32_t code_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i])) return -1;
        unit = unit * 16 + (at[i] <= '9' ? at[i] - '0' : ascii_lower(at[i]) - 'a' + 10);
    }
    return unit;
}

static void add_utf8(lua_State *lua, uint32_t point) {
    static const uint8_t first_marks[] = {0, 0xc0, 0xe0, 0xf0};
    size_t following = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    char *out = vm_scratch_extend(lua, 1 + following);
    for (size_t i = following; i > 0; i--, point >>= 6) out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(first_marks[following] | point);
}

static bool read_unicode_escape(parser *p) {
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = ~0x3ff, ESCAPE_SIZE = 6 };
    int32_t point = code_unit(p->at);
    if (point < 0 || (point & SURROGATE_MASK) == LOW_SURROGATE) return false;
    if ((point & SURROGATE_MASK) == HIGH_SURROGATE) {
        int32_t low = code_unit(p->at + ESCAPE_SIZE);
        if ((low & SURROGATE_MASK) != LOW_SURROGATE) return false;
        point = 0x10000 + ((point - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
        p->at += ESCAPE_SIZE;
    }
    p->at += ESCAPE_SIZE;
    add_utf8(p->lua, (uint32_t)point);
    return true;
}

static bool read_letter_escape(parser *p) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, p->at[1], sizeof letters - 1);
    if (!letter) return false;
    vm_scratch_add_char(p->lua, meanings[letter - letters]);
    p->at += 2;
    return true;
}

static char read_string(parser *p) {
    vm_scratch_clear();
    for (p->at++;;) {
        slice run = {p->at, strcspn(p->at, "\"\\")};
        vm_scratch_add(p->lua, run);
        p->at += run.len;
        if (*p->at == '"') break;
        if (*p->at == '\0') return bad_token(p, "unexpected end of string");
        if (p->at[1] == 'u') {
            if (!read_unicode_escape(p)) return bad_token(p, "invalid unicode escape code");
        } else if (!read_letter_escape(p)) {
            return bad_token(p, "invalid escape code");
        }
    }
    p->at++;
    vm_scratch_push(p->lua);
    return TOKEN_STRING;
}

/* What strtod takes and JSON does not: a plus sign, hexadecimal, leading zeros, infinity and NaN. */
static bool is_foreign_number(const char *at) {
    if (*at == '+') return true;
    at += *at == '-';
    if (*at == '0') return ascii_lower(at[1]) == 'x' || isdigit((unsigned char)at[1]);
    return *at > '9' && (strncasecmp(at, "inf", 3) == 0 || strncasecmp(at, "nan", 3) == 0);
}

/* Up to 15 digits are exact in a double, and so is their power of ten. One division then rounds as strtod does, at a
 * small part of its cost. */
static bool read_short_decimal(parser *p) {
    const char *at = p->at;
    int64_t digits = 0, scale = 1;
    for (; *at >= '0' && *at <= '9' && at - p->at < 15; at++) digits = digits * 10 + (*at - '0');
    if (at == p->at) return false;
    if (*at == '.') {
        for (at++; *at >= '0' && *at <= '9' && at - p->at < 16; at++, scale *= 10) digits = digits * 10 + (*at - '0');
    }
    if (*at != ',' && *at != '}' && *at != ']') return false;
    p->at = at;
    lua_pushnumber(p->lua, (double)digits / (double)scale);
    return true;
}

static char read_number(parser *p) {
    bool like_json = *p->at == '-' || isdigit((unsigned char)*p->at);
    if (is_foreign_number(p->at) ? p->options->decode_invalid == INVALID_REFUSED : !like_json) {
        return bad_token(p, like_json ? "invalid number" : "invalid token");
    }
    if (read_short_decimal(p)) return TOKEN_NUMBER;
    char *end;
    double value = strtod(p->at, &end);
    if (end == p->at) return bad_token(p, "invalid number");
    p->at = end;
    lua_pushnumber(p->lua, value);
    return TOKEN_NUMBER;
}

static bool read_word(parser *p, slice word) {
    if (*p->at != word.ptr[0] || strncmp(p->at, word.ptr, word.len) != 0) return false;
    p->at += word.len;
    return true;
}

static char read_token(parser *p) {
    switch (*p->at) {
    case '\0': return TOKEN_END;
    case '"': return read_string(p);
    case '{':
    case '}':
    case '[':
    case ']':
    case ':':
    case ',': return *p->at++;
    default: break;
    }
    if (read_word(p, SLICE("true")) || read_word(p, SLICE("false"))) {
        lua_pushboolean(p->lua, *p->start == 't');
        return TOKEN_BOOLEAN;
    }
    if (read_word(p, SLICE("null"))) {
        lua_pushlightuserdata(p->lua, NULL);
        return TOKEN_NULL;
    }
    return read_number(p);
}

static char advance(parser *p) {
    vm_spend(p->lua, 1);
    while (*p->at == ' ' || *p->at == '\t' || *p->at == '\n' || *p->at == '\r') p->at++;
    p->start = p->at;
    p->kind = read_token(p);
    return p->kind;
}

/* Finishes the value whose first token has been read. */
static void finish_value(parser *p, int depth);

/* After an item: moves to the first token of the next, or returns false at `closer`. */
static bool has_next_item(parser *p, char closer, const char *wanted) {
    if (advance(p) == closer) return false;
    if (p->kind != ',') expected(p, wanted);
    advance(p);
    return true;
}

static void finish_object(parser *p, int depth) {
    if (advance(p) == '}') return;
    do {
        if (p->kind != TOKEN_STRING) expected(p, "object key string");
        if (advance(p) != ':') expected(p, "colon");
        advance(p);
        finish_value(p, depth);
        lua_rawset(p->lua, -3);
    } while (has_next_item(p, '}', "comma or object end"));
}

static void finish_array(parser *p, int depth) {
    if (advance(p) == ']') return;
    int count = 0;
    do {
        finish_value(p, depth);
        lua_rawseti(p->lua, -2, ++count);
    } while (has_next_item(p, ']', "comma or array end"));
}

static void finish_value(parser *p, int depth) {
    if (p->kind == TOKEN_STRING || p->kind == TOKEN_NUMBER || p->kind == TOKEN_BOOLEAN || p->kind == TOKEN_NULL) return;
    if (p->kind != '{' && p->kind != '[') expected(p, "value");
    if (++depth > p->options->decode_max_depth || !lua_checkstack(p->lua, 6)) {
        vm_fail(p->lua, "Found too many nested data structures (%d) at character %d", depth, (int)(p->at - p->text));
    }
    lua_newtable(p->lua);
    if (p->kind == '[' && p->options->marks_arrays) {
        lua_rawgeti(p->lua, LUA_REGISTRYINDEX, SLOT_ARRAY_MARK);
        lua_setmetatable(p->lua, -2);
    }
    (p->kind == '{' ? finish_object : finish_array)(p, depth);
}

void json_decode(lua_State *lua, const json_options *options, slice text) {
    if (text.len >= 2 && (!text.ptr[0] || !text.ptr[1])) vm_fail(lua, "JSON parser does not support UTF-16 or UTF-32");
    parser p = {.lua = lua, .options = options, .text = text.ptr, .at = text.ptr};
    advance(&p);
    finish_value(&p, 0);
    if (advance(&p) != TOKEN_END) expected(&p, "the end");
}
