/* INFO: puts the features' parts together. */
#include <strings.h>

#include "exec/call.h"
#include "exec/feature.h"
#include "server/commands.h"

/* The order of Redis's sections. Any others stand at the NULL, in the order of their features. */
static const char *const known_headings[] = {
    "Server",  "Clients",      "Memory",     "Persistence",  "Threads", "Stats",   "Replication", "CPU",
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

static bool is_wanted(const call *c, const info_part *part) {
    if (c->argc == 1 || arg_is(c, 1, "default")) return !part->on_request;
    slice name = c->argv[1];
    return arg_is(c, 1, "all") ||
           (name.len == strlen(part->heading) && strncasecmp(name.ptr, part->heading, name.len) == 0);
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
    if (c->argc > 2) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    buf text = {0};
    for (size_t rank = 0; rank < countof(known_headings); rank++) add_parts_of_rank(c, rank, &text);
    reply_verbatim(c->reply, buf_slice(&text));
    buf_free(&text);
}

const command_spec info_commands[] = {
    {"info", info_command, -1, CMD_RANDOM | CMD_LOADING | CMD_STALE, "1.0.0", "@slow @dangerous", NO_KEYS},
    {0},
};
