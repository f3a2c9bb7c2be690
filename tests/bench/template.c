/* Any workload, from a template: command="SET k:{i} {i:j0} ; GET k:{i}" values=1,1 last=OK,{i:j0}
 *
 * One operation sends each command once. `values` says how many integers and strings each reply must hold, nulls not
 * counted, or -1 for any number. `last` may say what the last of them must be. An error ends the run. The driver checks
 * the state that results.
 *
 * In braces stands i (the operation's number), r (a random function of it) or c (the connection's number); then any of
 * %N /N *N +N, or ~ to scramble; then optionally :id for that entry's ID, :tN for N bytes of text or :jN for an event.
 */
#include "wire.h"

enum { MAX_COMMANDS = 4, MAX_WORD = 128 * 1024 };

typedef struct {
    char *words; /* each followed by a NUL */
    int argc;
    i64 values;
    char *last;
} Template;

static Template templates[MAX_COMMANDS];
static int template_count;

static void parse_templates(void) {
    char *text = must(strdup(opt_str("command", "PING"))), *values = (char *)opt_str("values", "1");
    char *lasts = must(strdup(opt_str("last", "")));
    Template *t = NULL;
    for (char *token; (token = strsep(&text, " "));) {
        if (strcmp(token, ";") == 0) {
            t = NULL;
            continue;
        }
        if (!t) {
            if (template_count == MAX_COMMANDS) die("too many commands");
            t = &templates[template_count++];
            *t = (Template){token, 0, strtoll(values + (*values == ','), &values, 10), strsep(&lasts, ",")};
        }
        t->argc++;
    }
}

static char *put_text(char *out, u64 seed, u64 length) {
    if (length > MAX_WORD / 2) die("text too long");
    for (u64 done = 0; done < length; done += 64) memcpy(out + done, text_of(seed, done), 64);
    return out + length;
}

/* `*at` is just past the opening brace, and ends past the closing one. */
static char *put_placeholder(char *out, char **at, const Conn *c, i64 i) {
    char *p = *at;
    u64 value = *p == 'r' ? mix(i) : (u64)(*p == 'c' ? c->index : i);
    for (p++; *p && strchr("%/*+~", *p);) {
        char operation = *p++;
        u64 operand = operation == '~' ? 1 : strtoull(p, &p, 10);
        if (operand == 0 && operation != '+') die("bad operand in a placeholder");
        if (operation == '%') value %= operand;
        if (operation == '/') value /= operand;
        if (operation == '*') value *= operand;
        if (operation == '+') value += operand;
        if (operation == '~') value = mix(value);
    }
    if (strncmp(p, ":id", 3) == 0) {
        out = digits(LIT(digits(out, id_of(value).ms), "-"), id_of(value).seq);
        p += 3;
    } else if (strncmp(p, ":t", 2) == 0) {
        out = put_text(out, value, strtoull(p + 2, &p, 10));
    } else if (strncmp(p, ":j", 2) == 0) {
        out = event(out, value, least(strtoll(p + 2, &p, 10), MAX_WORD / 2));
    } else {
        out = digits(out, value);
    }
    if (*p != '}') die("bad placeholder");
    *at = p + 1;
    return out;
}

static char expanded[MAX_WORD];

/* Returns the length. */
static size_t expand(char *word, const Conn *c, i64 i) {
    char *end = expanded;
    while (*word) {
        if (*word++ == '{') {
            end = put_placeholder(end, &word, c, i);
        } else {
            *end++ = word[-1];
        }
    }
    return end - expanded;
}

static void is_answer(Conn *c, i64 which, i64 i) {
    const Template *t = &templates[which];
    Values got = read_values();
    if (t->values >= 0 && got.count != t->values)
        die("%s: %lld values, expected %lld", t->words, (long long)got.count, (long long)t->values);
    if (t->last && *t->last && got.count) expect_last(got, expanded, expand(t->last, c, i));
    ops += which == template_count - 1;
}

static void send_template(Conn *c, int which, i64 i) {
    const Template *t = &templates[which];
    char *out = begin(c, t->argc, t->words), *word = t->words;
    for (int k = 1; k < t->argc; k++) {
        word += strlen(word) + 1;
        out = long_bulk(c, out, expanded, expand(word, c, i));
    }
    finish(c, out, is_answer, which, i);
}

static void from_templates(Conn *c) {
    BATCH {
        for (int t = 0; t < template_count; t++) send_template(c, t, i);
    }
}

const Mode template_modes[] = {{"template", parse_templates, from_templates, NULL}, {0}};
