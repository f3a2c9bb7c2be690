/* XREQUEUE. */
#include "broker/requeue.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_args.h"
#include "exec/access.h"
#include "exec/payload_wait.h"

enum { DEFAULT_COUNT = 1000 };

/* The request does not name that stream, and anyone who may add an entry can write a letter. */
static bool may_change(void *context, slice key) {
    const call *c = context;
    acl_user *user = c->client->user;
    if (user->unrestricted) return true;
    slice argv[] = {c->argv[0], key, c->argv[2], c->argv[3]};
    return !access_check(user, c->command, argv, countof(argv)).reason;
}

static bool parse_requeue(call *c, requeue_request *request) {
    if (!arg_range_start(c, 2, &request->start) || !arg_range_end(c, 3, &request->end)) return false;
    if (c->argc == 4) return true;
    return c->argc == 6 && arg_is(c, 4, "count") ? arg_positive_count(c, 5, &request->most) : call_fail(c, ERR_SYNTAX);
}

static void xrequeue_command(call *c) {
    requeue_request request = {.most = DEFAULT_COUNT, .may_change = may_change, .context = c};
    stream_ref box;
    if (!parse_requeue(c, &request) || !stream_open(c, c->argv[1], FOR_WRITING, &box)) return;
    size_t mark = payloads_begin(c);
    if (box.stream && mark != PAYLOADS_NO_MARK) requeue_need_payloads(&box, &request);
    if (!payloads_end(c, mark)) return;
    reply_int(c->reply, box.stream ? (int64_t)requeue_letters(&box, &request) : 0);
}

const command_spec stream_requeue_commands[] = {
    {"xrequeue", xrequeue_command, -4, CMD_WRITE | CMD_RANDOM, SINCE_FRESHET, "@write @stream @slow",
     ONE_KEY(KEY_TAKEN_FROM)},
    {0},
};
