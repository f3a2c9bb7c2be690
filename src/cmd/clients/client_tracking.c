#include "cmd/clients/client_tracking.h"

#include "base/arena.h"
#include "client/tracking.h"

/* Each new prefix is compared with all the others, and each change with all that there are. */
enum { MOST_PREFIXES = 10000 };

#define NO_OVERLAP "Prefixes for a single client must not overlap."
#define UNTIL_OFF "before disabling tracking for this client, and then re-enabling it with a different mode."

typedef struct {
    unsigned modes;
    int64_t listener_id;
    ARENA_LIST(slice) prefixes;
} tracking_request;

static const struct {
    const char *word;
    unsigned mode;
} mode_words[] = {
    {"bcast", TRACK_PREFIXES}, {"optin", TRACK_OPT_IN}, {"optout", TRACK_OPT_OUT}, {"noloop", TRACK_NO_LOOP}};

static unsigned mode_named(slice word) {
    for (size_t i = 0; i < countof(mode_words); i++) {
        if (slice_is(word, mode_words[i].word)) return mode_words[i].mode;
    }
    return 0;
}

static bool arg_listener(call *c, size_t at, tracking_request *r) {
    if (r->listener_id) return call_fail(c, "ERR A client can only redirect to a single other client");
    return arg_int(c, at, &r->listener_id) && (client_by_id((uint64_t)r->listener_id) ||
                                               call_fail(c, "ERR The client ID you want redirect to does not exist"));
}

static bool parse_options(call *c, tracking_request *r) {
    for (size_t at = 3; at < c->argc; at++) {
        if (at + 1 < c->argc && arg_is(c, at, "redirect")) {
            if (!arg_listener(c, ++at, r)) return false;
        } else if (at + 1 < c->argc && arg_is(c, at, "prefix")) {
            arena_push(&r->prefixes, c->argv[++at]);
        } else if (mode_named(c->argv[at])) {
            r->modes |= mode_named(c->argv[at]);
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return arg_is(c, 2, "on") || arg_is(c, 2, "off") || call_fail(c, ERR_SYNTAX);
}

static bool check_modes(call *c, const tracking_request *r) {
    const tracker *t = c->client->tracker;
    const unsigned opting = TRACK_OPT_IN | TRACK_OPT_OUT;
    if (r->prefixes.count && !(r->modes & TRACK_PREFIXES))
        return call_fail(c, "ERR PREFIX option requires BCAST mode to be enabled");
    if (t && ((t->modes ^ r->modes) & TRACK_PREFIXES))
        return call_fail(c, "ERR You can't switch BCAST mode on/off " UNTIL_OFF);
    if ((r->modes & TRACK_PREFIXES) && (r->modes & opting))
        return call_fail(c, "ERR OPTIN and OPTOUT are not compatible with BCAST");
    if ((r->modes & opting) == opting) return call_fail(c, "ERR You can't specify both OPTIN mode and OPTOUT mode");
    return !t || ((t->modes | r->modes) & opting) != opting ||
           call_fail(c, "ERR You can't switch OPTIN/OPTOUT mode " UNTIL_OFF);
}

static bool check_apart(call *c, slice a, slice b, const char *kind) {
    return !(slice_starts_with(a, b) || slice_starts_with(b, a)) ||
           call_failf(c, "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. " NO_OVERLAP, SLICE_ARGS(a), kind,
                      SLICE_ARGS(b));
}

static size_t prefix_count(const tracker *t) {
    size_t count = 0;
    for (const slice *known = NULL; t && (known = tracking_next_prefix(t, known));) count++;
    return count;
}

static bool check_prefixes(call *c, const tracking_request *r) {
    const tracker *t = c->client->tracker;
    if (r->prefixes.count + prefix_count(t) > MOST_PREFIXES)
        return call_failf(c, "ERR A client can track at most %d prefixes", MOST_PREFIXES);
    for (const slice *p = r->prefixes.items, *end = p ? p + r->prefixes.count : p; p < end; p++) {
        for (const slice *known = NULL; t && (known = tracking_next_prefix(t, known));) {
            if (!check_apart(c, *p, *known, "an existing")) return false;
        }
        for (const slice *later = p + 1; later < end; later++) {
            if (!check_apart(c, *p, *later, "another provided")) return false;
        }
    }
    return true;
}

void client_tracking_command(call *c) {
    tracking_request r = {0};
    if (!parse_options(c, &r)) return;
    if (arg_is(c, 2, "off")) {
        tracking_stop(c->client);
    } else {
        if (!check_modes(c, &r) || !check_prefixes(c, &r)) return;
        tracking_start(c->client, r.modes, (uint64_t)r.listener_id);
        if ((r.modes & TRACK_PREFIXES) && !r.prefixes.count) tracking_add_prefix(c->client, SLICE(""));
        for (size_t i = 0; i < r.prefixes.count; i++) tracking_add_prefix(c->client, r.prefixes.items[i]);
    }
    reply_ok(c->reply);
}

void client_caching_command(call *c) {
    tracker *t = c->client->tracker;
    bool yes = arg_is(c, 2, "yes");
    if (!t) {
        call_fail(c, "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT "
                     "mode enabled");
    } else if (!yes && !arg_is(c, 2, "no")) {
        call_fail(c, ERR_SYNTAX);
    } else if (!(t->modes & (yes ? TRACK_OPT_IN : TRACK_OPT_OUT))) {
        call_failf(c, "ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode.", yes ? "YES" : "NO",
                   yes ? "OPTIN" : "OPTOUT");
    } else {
        t->modes |= TRACK_EXCEPTION;
        reply_ok(c->reply);
    }
}

void client_getredir_command(call *c) { reply_int(c->reply, tracking_redirection(c->client)); }

static void reply_modes(reply *r, const tracker *t) {
    unsigned modes = t ? t->modes : 0;
    reply_set(r, 1 + (size_t)__builtin_popcount(modes));
    reply_text(r, t ? "on" : "off");
    for (size_t i = 0; i < countof(mode_words); i++) {
        unsigned mode = modes & mode_words[i].mode;
        if (mode) reply_text(r, mode_words[i].word);
        if ((mode & (TRACK_OPT_IN | TRACK_OPT_OUT)) && (modes & TRACK_EXCEPTION))
            reply_text(r, mode == TRACK_OPT_IN ? "caching-yes" : "caching-no");
    }
    if (modes & TRACK_LOST_LISTENER) reply_text(r, "broken_redirect");
}

void client_trackinginfo_command(call *c) {
    const tracker *t = c->client->tracker;
    reply_map(c->reply, 3);
    reply_text(c->reply, "flags");
    reply_modes(c->reply, t);
    reply_text(c->reply, "redirect");
    reply_int(c->reply, tracking_redirection(c->client));
    reply_text(c->reply, "prefixes");
    reply_array(c->reply, prefix_count(t));
    for (const slice *known = NULL; t && (known = tracking_next_prefix(t, known));) reply_bulk(c->reply, *known);
}
