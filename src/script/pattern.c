#include "script/pattern.h"

#include <ctype.h>

enum {
    /* These take one character, and may repeat. */
    ITEM_LITERAL,
    ITEM_ANY,
    ITEM_CLASS,
    ITEM_SET,

    ITEM_OPEN,
    ITEM_CLOSE,
    ITEM_POSITION,
    ITEM_BACK_REFERENCE,
    ITEM_BALANCED,
    ITEM_FRONTIER,
    ITEM_END,
    ITEM_MALFORMED /* its text is the error */
};

static pattern_item malformed(const char *error) { return (pattern_item){.kind = ITEM_MALFORMED, .text = {error, 0}}; }

static pattern_item take(const char **at, uint8_t kind, size_t skipped, size_t kept) {
    pattern_item item = {.kind = kind, .text = {*at + skipped, kept}};
    *at += skipped + kept;
    return item;
}

/* `*at` is at the '['. The item's text is what stands between the brackets, whose first character may be a ']'. */
static pattern_item read_set(const char **at, uint8_t kind) {
    const char *inside = *at + 1, *end = inside + (*inside == '^');
    do {
        if (*end == '\0') return malformed("malformed pattern (missing ']')");
        end += *end == '%' && end[1] != '\0' ? 2 : 1;
    } while (*end != ']');
    *at = end + 1;
    return (pattern_item){.kind = kind, .text = {inside, (size_t)(end - inside)}};
}

static pattern_item read_escape(pattern *p, const char **at) {
    char letter = (*at)[1];
    if (letter == '\0') return malformed("malformed pattern (ends with '%')");
    if (letter == 'b') return (*at)[2] && (*at)[3] ? take(at, ITEM_BALANCED, 2, 2) : malformed("unbalanced pattern");
    if (letter == 'f') {
        *at += 2;
        return **at == '[' ? read_set(at, ITEM_FRONTIER) : malformed("missing '[' after '%f' in pattern");
    }
    if (!isdigit((unsigned char)letter)) return take(at, ITEM_CLASS, 1, 1);
    int index = letter - '1';
    if (index < 0 || index >= p->capture_count || p->captures[index].kind == CAPTURE_OPEN) {
        return malformed("invalid capture index");
    }
    *at += 2;
    return (pattern_item){.kind = ITEM_BACK_REFERENCE, .capture = (uint8_t)index};
}

static pattern_item read_opening(pattern *p, const char **at) {
    if (p->capture_count == LUA_MAXCAPTURES) return malformed("too many captures");
    bool position = (*at)[1] == ')';
    *at += position ? 2 : 1;
    p->captures[p->capture_count].kind = position ? CAPTURE_POSITION : CAPTURE_OPEN;
    return (pattern_item){.kind = position ? ITEM_POSITION : ITEM_OPEN, .capture = (uint8_t)p->capture_count++};
}

static pattern_item read_closing(pattern *p, const char **at) {
    ++*at;
    for (int index = p->capture_count - 1; index >= 0; index--) {
        if (p->captures[index].kind != CAPTURE_OPEN) continue;
        p->captures[index].kind = CAPTURE_TEXT;
        return (pattern_item){.kind = ITEM_CLOSE, .capture = (uint8_t)index};
    }
    return malformed("invalid pattern capture");
}

static pattern_item read_item(pattern *p, const char **at) {
    switch (**at) {
    case '(': return read_opening(p, at);
    case ')': return read_closing(p, at);
    case '%': return read_escape(p, at);
    case '[': return read_set(at, ITEM_SET);
    case '.': return take(at, ITEM_ANY, 0, 1);
    case '$': return take(at, (*at)[1] ? ITEM_LITERAL : ITEM_END, 0, 1);
    default: return take(at, ITEM_LITERAL, 0, 1);
    }
}

void pattern_compile(pattern *p, lua_State *lua, const char *source, slice subject, bool may_anchor) {
    size_t most_items = strlen(source);
    vm_spend(lua, most_items);
    p->lua = lua;
    p->subject = subject;
    p->anchored = may_anchor && *source == '^';
    p->items = p->inline_items;
    if (most_items > PATTERN_INLINE_ITEMS) {
        if (most_items > SIZE_MAX / sizeof *p->items) vm_raise(lua, VM_NO_MEMORY);
        p->items = lua_newuserdata(lua, most_items * sizeof *p->items);
    }
    p->item_count = 0;
    p->capture_count = 0;
    for (const char *at = source + p->anchored; *at;) {
        pattern_item *item = &p->items[p->item_count++];
        *item = read_item(p, &at);
        if (item->kind == ITEM_MALFORMED) break;
        if (item->kind <= ITEM_SET && (*at == '?' || *at == '*' || *at == '+' || *at == '-')) item->repeat = *at++;
    }
}

/* The classes, by their letter, as runs of ASCII. */
static const struct {
    uint8_t count;
    unsigned char runs[4][2];
} classes[UINT8_MAX + 1] = {
    ['z'] = {1, {{0, 0}}},
    ['c'] = {2, {{0, 31}, {127, 127}}},
    ['s'] = {2, {{' ', ' '}, {'\t', '\r'}}},
    ['p'] = {4, {{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}}},
    ['d'] = {1, {{'0', '9'}}},
    ['x'] = {3, {{'0', '9'}, {'a', 'f'}, {'A', 'F'}}},
    ['l'] = {1, {{'a', 'z'}}},
    ['u'] = {1, {{'A', 'Z'}}},
    ['a'] = {2, {{'a', 'z'}, {'A', 'Z'}}},
    ['w'] = {3, {{'a', 'z'}, {'0', '9'}, {'A', 'Z'}}},
};

/* A capital letter means the complement; what is no class stands for itself. */
static bool class_accepts(char letter, unsigned char c) {
    unsigned char name = (unsigned char)ascii_lower(letter);
    if (classes[name].count == 0) return (unsigned char)letter == c;
    bool complement = name != (unsigned char)letter;
    for (size_t i = 0; i < classes[name].count; i++) {
        if (classes[name].runs[i][0] <= c && c <= classes[name].runs[i][1]) return !complement;
    }
    return complement;
}

static bool set_accepts(lua_State *lua, slice set, unsigned char c) {
    vm_spend(lua, set.len);
    bool negated = set.ptr[0] == '^';
    for (size_t i = negated; i < set.len; i++) {
        unsigned char low = (unsigned char)set.ptr[i], high = low;
        if (low == '%') {
            if (class_accepts(set.ptr[++i], c)) return !negated;
            continue;
        }
        if (i + 2 < set.len && set.ptr[i + 1] == '-') {
            i += 2;
            high = (unsigned char)set.ptr[i];
        }
        if (low <= c && c <= high) return !negated;
    }
    return negated;
}

static const char *subject_end(const pattern *p) { return p->subject.ptr + p->subject.len; }

ALWAYS_INLINE bool accepts(const pattern *p, const pattern_item *item, const char *at) {
    if (at == subject_end(p)) return false;
    switch (item->kind) {
    case ITEM_LITERAL: return *at == item->text.ptr[0];
    case ITEM_CLASS: return class_accepts(item->text.ptr[0], (unsigned char)*at);
    case ITEM_SET: return set_accepts(p->lua, item->text, (unsigned char)*at);
    default: return true;
    }
}

/* Each of the match_ functions returns where the item's first choice ends, or NULL. */

static const char *match_characters(const pattern *p, const pattern_item *item, const char *at) {
    if (item->repeat == '\0') return accepts(p, item, at) ? at + 1 : NULL;
    if (item->repeat == '-') return at;
    if (item->repeat == '?') return at + accepts(p, item, at);
    const char *end = item->kind == ITEM_ANY ? subject_end(p) : at;
    while (accepts(p, item, end)) end++;
    vm_spend(p->lua, (size_t)(end - at));
    return end == at && item->repeat == '+' ? NULL : end;
}

static const char *match_balanced(const pattern *p, slice pair, const char *at) {
    if (at == subject_end(p) || *at != pair.ptr[0]) return NULL;
    size_t depth = 1;
    for (at++; at < subject_end(p); at++) {
        vm_spend(p->lua, 1);
        if (*at != pair.ptr[1]) {
            depth += *at == pair.ptr[0];
        } else if (--depth == 0) {
            return at + 1;
        }
    }
    return NULL;
}

static const char *match_frontier(const pattern *p, slice set, const char *at) {
    unsigned char before = at == p->subject.ptr ? 0 : (unsigned char)at[-1];
    unsigned char after = at == subject_end(p) ? 0 : (unsigned char)*at;
    return !set_accepts(p->lua, set, before) && set_accepts(p->lua, set, after) ? at : NULL;
}

static const char *match_again(const pattern *p, const pattern_capture *earlier, const char *at) {
    if (earlier->kind == CAPTURE_POSITION) return NULL;
    vm_spend(p->lua, earlier->text.len);
    return slice_starts_with((slice){at, (size_t)(subject_end(p) - at)}, earlier->text) ? at + earlier->text.len : NULL;
}

static const char *match_item(pattern *p, const pattern_item *item, const char *at) {
    if (item->kind <= ITEM_SET) return match_characters(p, item, at);
    pattern_capture *capture = &p->captures[item->capture];
    switch (item->kind) {
    case ITEM_OPEN:
    case ITEM_POSITION: capture->text.ptr = at; return at;
    case ITEM_CLOSE: capture->text.len = (size_t)(at - capture->text.ptr); return at;
    case ITEM_BACK_REFERENCE: return match_again(p, capture, at);
    case ITEM_BALANCED: return match_balanced(p, item->text, at);
    case ITEM_FRONTIER: return match_frontier(p, item->text, at);
    case ITEM_END: return at == subject_end(p) ? at : NULL;
    default: vm_fail(p->lua, "%s", item->text.ptr);
    }
}

/* Moves the item's end to its next choice, if it has one. */
static bool choose_again(const pattern *p, pattern_item *item) {
    if (item->repeat == '\0') return false;
    if (item->repeat == '-') {
        if (!accepts(p, item, item->to)) return false;
        item->to++;
    } else {
        if (item->to == item->from + (item->repeat == '+')) return false;
        item->to--;
    }
    return true;
}

static const char *match_at(pattern *p, const char *at) {
    for (size_t index = 0; index < p->item_count; index++) {
        vm_spend(p->lua, 1);
        pattern_item *item = &p->items[index];
        item->from = at;
        item->to = match_item(p, item, at);
        for (bool failed = !item->to; failed; failed = !choose_again(p, item)) {
            if (index == 0) return NULL;
            item = &p->items[--index];
        }
        at = item->to;
    }
    return at;
}

slice pattern_search(pattern *p, const char *from) {
    for (;; from++) {
        const char *end = match_at(p, from);
        if (end) return (slice){from, (size_t)(end - from)};
        if (p->anchored || from == subject_end(p)) return (slice){NULL, 0};
    }
}

void pattern_push_capture(const pattern *p, int index, slice whole) {
    if (index >= p->capture_count) {
        if (index > 0) vm_fail(p->lua, "invalid capture index");
        vm_push_slice(p->lua, whole);
        return;
    }
    const pattern_capture *capture = &p->captures[index];
    if (capture->kind == CAPTURE_OPEN) vm_fail(p->lua, "unfinished capture");
    if (capture->kind == CAPTURE_POSITION) {
        lua_pushinteger(p->lua, capture->text.ptr - p->subject.ptr + 1);
    } else {
        vm_push_slice(p->lua, capture->text);
    }
}

int pattern_push_captures(const pattern *p, slice whole) {
    int count = p->capture_count ? p->capture_count : 1;
    luaL_checkstack(p->lua, count, "too many captures");
    for (int index = 0; index < count; index++) pattern_push_capture(p, index, whole);
    return count;
}
