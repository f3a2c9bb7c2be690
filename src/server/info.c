/* INFO: puts the features' parts together. */
#include <strings.h>

#include "config/compat.h"
#include "exec/call.h"
#include "exec/feature.h"
#include "server/commands.h"

/* The order of Redis's sections. Any others stand at the NULL, in the order of their features. */
static const char *const known_headings[] = {
    "Server",  "Clients",      "Memory",     "Persistence",  "Threads", "Stats",   "Replication", "CPU",     "Hotkeys",
    "Modules", "Commandstats", "Errorstats", "Latencystats", NULL,      "Cluster", "Keyspace",    "Keysizes"};

static size_t rank_of(const char *heading) {
    size_t other = 0;
    for (size_t i = 0; i < countof(known_headings); i++) {
        if (!known_headings[i])
            other = i;
        else if (strcmp(heading, known_headings[i]) == 0)
            return i;
    }
    return other;
}

static bool is_section_of_5(const char *heading) {
    for (size_t i = 0; i < feature_count(); i++) {
        for (const info_part *part = feature_at(i)->info; part && part->heading; part++) {
            if (!part->is_later && strcmp(part->heading, heading) == 0) return true;
        }
    }
    return false;
}

static bool is_selected(slice word, const info_part *part) {
    bool shows = !part->is_later || compat_at_least(COMPAT_6_2);
    if (slice_is(word, "everything")) return !part->is_slow;
    if (slice_is(word, "all")) return shows && !part->is_slow;
    if (slice_is(word, "default")) return shows && !part->is_slow && !part->on_request;
    return word.len == strlen(part->heading) && strncasecmp(word.ptr, part->heading, word.len) == 0 &&
           (shows || !is_section_of_5(part->heading));
}

static bool is_wanted(const call *c, const info_part *part) {
    for (size_t at = 1; at < c->argc; at++) {
        if (is_selected(c->argv[at], part)) return true;
    }
    return c->argc == 1 && is_selected(SLICE("default"), part);
}

static void add_parts_of_rank(const call *c, size_t rank, buf *text) {
    const char *open_heading = "";
    for (size_t i = 0; i < feature_count(); i++) {
        for (const info_part *part = feature_at(i)->info; part && part->heading; part++) {
            if (!is_wanted(c, part) || rank_of(part->heading) != rank) continue;
            if (strcmp(part->heading, open_heading) != 0)
                buf_printf(text, "%s# %s\r\n", text->len ? "\r\n" : "", part->heading);
            open_heading = part->heading;
            part->add(text);
        }
    }
}

static void info_command(call *c) {
    buf text = {0};
    for (size_t rank = 0; rank < countof(known_headings); rank++) add_parts_of_rank(c, rank, &text);
    reply_verbatim(c->reply, buf_slice(&text));
    buf_free(&text);
}

const command_spec info_commands[] = {
    {"info", info_command, -1, CMD_RANDOM | CMD_LOADING | CMD_STALE, "1.0.0", "@slow @dangerous", NO_KEYS},
    {0},
};
