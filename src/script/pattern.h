/* Lua's string patterns, matched without recursion and under the watchdog.
 *
 * A pattern has no alternatives and repeats only single characters, so it is a flat list of items, and the state of a
 * backtracking search fits in the items themselves. */
#pragma once

#include "script/vm.h"

enum { PATTERN_INLINE_ITEMS = 40 };

typedef struct {
    uint8_t kind;
    char repeat;      /* one of ? * + -, or 0 */
    uint8_t capture;  /* its number, for the items that concern one */
    slice text;       /* the part of the pattern that the kind needs */
    const char *from; /* while matching: where the item starts in the subject, and ends */
    const char *to;
} pattern_item;

typedef struct {
    slice text;
    enum { CAPTURE_OPEN, CAPTURE_TEXT, CAPTURE_POSITION } kind;
} pattern_capture;

typedef struct {
    lua_State *lua;
    slice subject;
    bool anchored;
    pattern_item *items;
    size_t item_count;
    int capture_count;
    pattern_capture captures[LUA_MAXCAPTURES];
    pattern_item inline_items[PATTERN_INLINE_ITEMS];
} pattern;

/* `source` must be a Lua string; it ends at its first NUL. For a long one this pushes a value, which must stay on the
 * stack. As in Lua, a malformed part raises its error only when a match gets that far. */
void pattern_compile(pattern *p, lua_State *lua, const char *source, slice subject, bool may_anchor);

/* The first match that starts at `from` or, unless the pattern is anchored, later. `ptr` is NULL if there is none. */
slice pattern_search(pattern *p, const char *from);

/* After a match. In a pattern without captures, capture 0 is the whole match. */
void pattern_push_capture(const pattern *p, int index, slice whole);
int pattern_push_captures(const pattern *p, slice whole);
