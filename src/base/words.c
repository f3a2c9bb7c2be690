#include "base/words.h"

#include <ctype.h>

#include "base/mem.h"

static const char escape_letters[] = "nrtba", escaped_bytes[] = "\n\r\t\b\a";

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
static int hex_value(char c) { return c <= '9' ? c - '0' : ascii_lower(c) - 'a' + 10; }

/* `*at` is just past a backslash inside double quotes, with at least one byte left. */
static char read_escape(const char **at, const char *end) {
    const char *p = *at;
    if (*p == 'x' && end - p >= 3 && isxdigit((unsigned char)p[1]) && isxdigit((unsigned char)p[2])) {
        *at += 3;
        return (char)(hex_value(p[1]) * 16 + hex_value(p[2]));
    }
    const char *letter = memchr(escape_letters, *p, sizeof escape_letters - 1);
    *at += 1;
    return *(letter ? &escaped_bytes[letter - escape_letters] : p);
}

/* Returns the position after the word, or NULL if its quotes are wrong. */
static const char *read_word(const char *at, const char *end, buf *out) {
    while (at < end && !is_blank(*at) && *at != '"' && *at != '\'') buf_add_char(out, *at++);
    if (at == end || is_blank(*at)) return at;
    char quote = *at++;
    while (at < end && *at != quote) {
        char c = *at++;
        if (c == '\\' && at < end) {
            if (quote == '"') {
                c = read_escape(&at, end);
            } else if (*at == '\'') {
                c = *at++;
            }
        }
        buf_add_char(out, c);
    }
    if (at == end || (at + 1 < end && !isspace((unsigned char)at[1]))) return NULL;
    return at + 1;
}

bool words_split(word_list *words, slice line) {
    words->count = words->bytes.len = 0;
    buf_room(&words->bytes, line.len + 2); /* the output is no longer than this, so the items never move */
    for (const char *at = line.ptr, *end = at + line.len;;) {
        while (at < end && isspace((unsigned char)*at)) at++;
        if (at == end) return true;
        size_t start = words->bytes.len;
        at = read_word(at, end, &words->bytes);
        if (!at) return false;
        if (words->count == words->capacity) {
            words->capacity = max_size(8, 2 * words->capacity);
            words->items = mem_realloc_array(words->items, words->capacity, sizeof *words->items);
        }
        words->items[words->count++] = (slice){words->bytes.data + start, words->bytes.len - start};
        buf_add_char(&words->bytes, '\0');
    }
}

void words_free(word_list *words) {
    mem_free(words->items);
    buf_free(&words->bytes);
    *words = (word_list){0};
}

void words_quote(buf *out, slice word) {
    buf_add_char(out, '"');
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.ptr[i];
        const char *special = memchr(escaped_bytes, c, sizeof escaped_bytes - 1);
        if (special) {
            buf_printf(out, "\\%c", escape_letters[special - escaped_bytes]);
        } else if (c < ' ' || c > '~') {
            buf_printf(out, "\\x%02x", c);
        } else {
            if (c == '"' || c == '\\') buf_add_char(out, '\\');
            buf_add_char(out, (char)c);
        }
    }
    buf_add_char(out, '"');
}

void words_quote_if_needed(buf *out, slice word) {
    bool plain = word.len > 0;
    for (size_t i = 0; i < word.len; i++)
        plain &= word.ptr[i] > ' ' && word.ptr[i] <= '~' && !strchr("\"'", word.ptr[i]);
    (plain ? buf_add_slice : words_quote)(out, word);
}
