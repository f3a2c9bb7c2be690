#include "cmd/streams/stream_trim_options.h"

bool trim_references_named(slice word, trim_references *references) {
    if (slice_is(word, "keepref")) {
        *references = TRIM_KEEPREF;
    } else if (slice_is(word, "delref")) {
        *references = TRIM_DELREF;
    } else if (slice_is(word, "acked")) {
        *references = TRIM_ACKED;
    } else {
        return false;
    }
    return true;
}

static bool arg_not_negative(call *c, size_t at, const char *option, uint64_t *value) {
    int64_t number;
    if (!arg_int(c, at, &number)) return false;
    if (number < 0) return call_failf(c, "ERR The %s argument must be >= 0.", option);
    *value = (uint64_t)number;
    return true;
}

/* As in 5.0, a second MAXLEN replaces the first. */
static bool parse_goal(call *c, size_t *at, trim_goal goal, trim_options *options) {
    trim_request *request = &options->request;
    if (options->has_goal && (goal == TRIM_MINID || request->goal == TRIM_MINID))
        return call_fail(c, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    size_t value_at = *at + 1;
    bool has_sign = value_at + 1 < c->argc && (arg_is(c, value_at, "~") || arg_is(c, value_at, "="));
    options->has_goal = true;
    request->goal = goal;
    request->approximate = has_sign && arg_is(c, value_at, "~");
    value_at += has_sign;
    *at = value_at + 1;
    if (goal == TRIM_MINID) return arg_stream_id(c, value_at, &request->min_id);
    return arg_not_negative(c, value_at, "MAXLEN", &request->most);
}

option_outcome trim_parse_option(call *c, size_t *at, trim_options *options) {
    bool has_value = *at + 1 < c->argc, ok = true;
    if (has_value && arg_is(c, *at, "maxlen"))
        return parse_goal(c, at, TRIM_MAXLEN, options) ? OPTION_TAKEN : OPTION_REFUSED;
    if (has_value && arg_is(c, *at, "minid")) {
        ok = parse_goal(c, at, TRIM_MINID, options);
    } else if (has_value && arg_is(c, *at, "limit")) {
        ok = arg_not_negative(c, *at + 1, "LIMIT", &options->request.limit);
        options->has_limit = true;
        *at += 2;
    } else if (!options->has_references && trim_references_named(c->argv[*at], &options->request.references)) {
        options->has_references = true;
        *at += 1;
    } else {
        return OPTION_UNKNOWN;
    }
    call_has_later_option(c);
    return ok ? OPTION_TAKEN : OPTION_REFUSED;
}

bool trim_check_options(call *c, trim_options *options) {
    if (likely(!options->has_limit)) return true;
    if (options->request.limit && !options->has_goal)
        return call_fail(c, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (options->request.approximate) return true;
    /* Newer masters make a trim exact and leave its LIMIT in place. */
    options->request.limit = 0;
    return call_is_replay(c) || call_fail(c, "ERR syntax error, LIMIT cannot be used without the special ~ option");
}
