#include "base/glob.h"

static unsigned char folded(char c, bool any_case) { return (unsigned char)(any_case ? ascii_lower(c) : c); }

/* `*at` is just past the '['. A class that is never closed ends with the pattern. */
static bool class_accepts(slice pattern, size_t *at, unsigned char c, bool any_case) {
    size_t i = *at;
    bool negated = i < pattern.len && pattern.ptr[i] == '^', found = false;
    for (i += negated; i < pattern.len && pattern.ptr[i] != ']'; i++) {
        bool escaped = pattern.ptr[i] == '\\' && i + 1 < pattern.len;
        i += escaped;
        unsigned char from = folded(pattern.ptr[i], any_case), to = from;
        if (!escaped && i + 2 < pattern.len && pattern.ptr[i + 1] == '-') {
            i += 2;
            to = folded(pattern.ptr[i], any_case);
        }
        found |= (from <= c && c <= to) || (to <= c && c <= from);
    }
    *at = min_size(i + 1, pattern.len);
    return found != negated;
}

/* Whether the one-character item at `*at` accepts `c`. Moves past the item. */
static bool item_accepts(slice pattern, size_t *at, unsigned char c, bool any_case) {
    char item = pattern.ptr[(*at)++];
    if (item == '?') return true;
    if (item == '[') return class_accepts(pattern, at, c, any_case);
    if (item == '\\' && *at < pattern.len) item = pattern.ptr[(*at)++];
    return folded(item, any_case) == c;
}

/* Only the latest star is ever retried: whatever an earlier one could absorb, the latest can too. */
static bool match(slice pattern, slice text, bool any_case) {
    size_t in_pattern = 0, in_text = 0, after_star = 0, star_text = 0;
    while (in_text < text.len) {
        if (in_pattern < pattern.len && pattern.ptr[in_pattern] == '*') {
            after_star = ++in_pattern;
            star_text = in_text;
            if (after_star == pattern.len) return true;
        } else if (in_pattern < pattern.len &&
                   item_accepts(pattern, &in_pattern, folded(text.ptr[in_text], any_case), any_case)) {
            in_text++;
        } else if (after_star) {
            in_pattern = after_star;
            in_text = ++star_text;
        } else {
            return false;
        }
    }
    while (in_pattern < pattern.len && pattern.ptr[in_pattern] == '*') in_pattern++;
    return in_pattern == pattern.len;
}

bool glob_match(slice pattern, slice text) { return match(pattern, text, false); }
bool glob_match_any_case(slice pattern, slice text) { return match(pattern, text, true); }
