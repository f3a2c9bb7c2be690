#include "persist/aof_dialect.h"

#include "rdb/format.h"
#include "rdb/payload.h"

enum { ANYWHERE = 1 << 20, MOST_OPTIONS = 8 };

/* A command is newer if it has more than `most_words`, or one of `options` among the `span` words from `first` on.
 * Mistaking a key or a value for an option would cost one needless rewrite at each start, so the spans are tight. */
typedef struct {
    slice name;
    size_t most_words, first, span;
    const char *options[MOST_OPTIONS];
} newer_form;

#define NAMED(literal) .name = {literal, sizeof(literal) - 1}
#define ANY_LENGTH .most_words = SIZE_MAX

static const newer_form forms[] = {
    {NAMED("set"), ANY_LENGTH, 3, ANYWHERE, {"pxat", "exat", "keepttl", "get", "ifeq", "ifne", "ifdeq", "ifdne"}},
    {NAMED("xtrim"), 5, 2, 3, {"minid", "keepref", "delref", "acked"}},
    {NAMED("xgroup"), 6, 1, 1, {"createconsumer"}},
    {NAMED("xsetid"), .most_words = 3},
    {NAMED("lpop"), .most_words = 2},
    {NAMED("rpop"), .most_words = 2},
    {NAMED("pexpireat"), .most_words = 3},
    {NAMED("flushall"), ANY_LENGTH, 1, 1, {"sync"}},
    {NAMED("flushdb"), ANY_LENGTH, 1, 1, {"sync"}},
    {NAMED("script"), ANY_LENGTH, 2, 1, {"sync", "async"}},
    {NAMED("georadius"), ANY_LENGTH, 8, ANYWHERE, {"any"}},
    {NAMED("georadiusbymember"), ANY_LENGTH, 7, ANYWHERE, {"any"}},
    {NAMED("bitop"), ANY_LENGTH, 1, 1, {"diff", "diff1", "andor", "one"}},
    {NAMED("function")},
    {NAMED("copy")},
    {NAMED("delex")},
    {NAMED("delifeq")},
    {NAMED("msetex")},
    {NAMED("hgetdel")},
    {NAMED("hsetex")},
    {NAMED("getdel")},
    {NAMED("getex")},
    {NAMED("lmove")},
    {NAMED("blmove")},
    {NAMED("lmpop")},
    {NAMED("zmpop")},
    {NAMED("zrangestore")},
    {NAMED("zdiffstore")},
    {NAMED("geosearchstore")},
    {NAMED("xautoclaim")},
    {NAMED("xackdel")},
    {NAMED("xdelex")},
    {NAMED("xnack")},
};

static bool fits(const newer_form *form, const slice *argv, size_t argc) {
    if (argc > form->most_words) return true;
    for (size_t at = form->first; at < argc && at < form->first + form->span; at++) {
        for (size_t i = 0; i < MOST_OPTIONS && form->options[i]; i++) {
            if (slice_is(argv[at], form->options[i])) return true;
        }
    }
    return false;
}

/* ZADD's options come in any order before the first score. */
static bool has_later_zadd_option(const slice *argv, size_t argc) {
    for (size_t at = 2; at < argc; at++) {
        slice word = argv[at];
        if (slice_is(word, "gt") || slice_is(word, "lt")) return true;
        if (!slice_is(word, "xx") && !slice_is(word, "nx") && !slice_is(word, "ch") && !slice_is(word, "incr")) break;
    }
    return false;
}

/* What follows MAXLEN and its threshold is the ID in 5.0, and may be another option later. */
static bool has_later_xadd_option(const slice *argv, size_t argc) {
    size_t at = 2;
    if (at + 1 < argc && slice_is(argv[at], "maxlen")) at += slice_is(argv[3], "=") || slice_is(argv[3], "~") ? 3 : 2;
    return at < argc && argv[at].len && ascii_lower(argv[at].ptr[0]) >= 'a';
}

static bool aggregates_by_count(const slice *argv, size_t argc) {
    for (size_t at = 4; at + 1 < argc; at++) {
        if (slice_is(argv[at], "aggregate") && slice_is(argv[at + 1], "count")) return true;
    }
    return false;
}

bool aof_command_is_newer(const slice *argv, size_t argc) {
    slice name = argv[0];
    if (slice_is(name, "xadd")) return has_later_xadd_option(argv, argc);
    if (slice_is(name, "zadd")) return has_later_zadd_option(argv, argc);
    if (slice_is(name, "zunionstore") || slice_is(name, "zinterstore")) return aggregates_by_count(argv, argc);
    if (slice_is(name, "restore") || slice_is(name, "restore-asking"))
        return argc > 3 && payload_version(argv[3]) > RDB_VERSION;
    for (const newer_form *form = forms; form < forms + countof(forms); form++) {
        if (form->name.len == name.len && slice_is(name, form->name.ptr)) return fits(form, argv, argc);
    }
    return false;
}
