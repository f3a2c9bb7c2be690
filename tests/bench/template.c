/* Any workload, from a template: command="XADD s:{i%100} * f {i:t16} ; XLEN s:{i%100}" values=1,1
 *
 * One operation sends each command once. `values` says how many integers and strings each reply must hold, nulls not
 * counted; an error ends the run. The driver checks the state that results.
 *
 * In braces stands i (the operation's number) or r (a random function of it), then any of %N /N *N +N, then optionally
 * :id for that entry's ID or :tN for N bytes of text. */
#include "wire.h"

enum { MAX_COMMANDS = 4, MAX_WORD = 128 * 1024 };

typedef struct {
    const char *words; /* each followed by a NUL */
    int argc;
    i64 values;
} Template;

static Template templates[MAX_COMMANDS];
static int template_count;

static void parse_templates(void) {
    char *text = must(strdup(opt_str("command", "PING"))), *values = (char *)opt_str("values", "1");
    Template *t = NULL;
    for (char *token; (token = strsep(&text, " "));) {
        if (strcmp(token, ";") == 0) {
            t = NULL;
            continue;
        }
        if (!t) {
            if (template_count == MAX_COMMANDS) die("too many commands");
            t = &templates[template_count++];
            *t = (Template){token, 0, strtoll(values + (*values == ','), &values, 10)};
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
static char *put_placeholder(char *out, char **at, i64 i) {
    char *p = *at;
    u64 value = *p++ == 'r' ? mix(i) : (u64)i;
    while (*p && strchr("%/*+", *p)) {
        char operation = *p;
        u64 operand = strtoull(p + 1, &p, 10);
        if (operand == 0) die("bad operand in a placeholder");
        if (operation == '%') value %= operand;
        if (operation == '/') value /= operand;
        if (operation == '*') value *= operand;
        if (operation == '+') value += operand;
    }
    if (strncmp(p, ":id", 3) == 0) {
        out = digits(LIT(digits(out, id_of(value).ms), "-"), id_of(value).seq);
        p += 3;
    } else if (strncmp(p, ":t", 2) == 0) {
        out = put_text(out, value, strtoull(p + 2, &p, 10));
    } else {
        out = digits(out, value);
    }
    if (*p != '}') die("bad placeholder");
    *at = p + 1;
    return out;
}

static i64 count_values(void) {
    i64 values = 0;
    for (i64 items = 1; items > 0; items--) {
        char type = *rp;
        if (type == '+') {
            rp = (const char *)rawmemchr(rp, '\n') + 1;
            values++;
            continue;
        }
        i64 number = get_header(type);
        if (type == '*' && number > 0) items += number;
        if (type == '$' && number >= 0) rp += number + 2;
        values += type == ':' || (type == '$' && number >= 0);
    }
    return values;
}

static void has_values(UNUSED Conn *c, i64 expected, i64 weight) {
    i64 got = count_values();
    if (got != expected) die("%lld values in a reply, expected %lld", (long long)got, (long long)expected);
    ops += weight;
}

static void send_template(Conn *c, const Template *t, i64 i, i64 weight) {
    static char expanded[MAX_WORD];
    char *out = begin(c, t->argc, t->words), *p = (char *)t->words + strlen(t->words) + 1;
    for (int k = 1; k < t->argc; k++, p++) {
        char *end = expanded;
        while (*p) {
            if (*p++ == '{') {
                end = put_placeholder(end, &p, i);
            } else {
                *end++ = p[-1];
            }
        }
        size_t used = out - c->out, room = used + (end - expanded) + 32;
        if (room > c->out_cap) c->out = must(realloc(c->out, c->out_cap = 2 * room));
        out = bulk(c->out + used, expanded, end - expanded);
    }
    finish(c, out, has_values, t->values, weight);
}

static void from_templates(Conn *c) {
    BATCH {
        for (int t = 0; t < template_count; t++) send_template(c, &templates[t], i, t == template_count - 1);
    }
}

const Mode template_modes[] = {{"template", parse_templates, from_templates, NULL}, {0}};
