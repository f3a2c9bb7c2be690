#include "server/debug_protocol.h"

#define BIG_NUMBER "1234567999999999999999999999999999999"
#define THREE_NUMBERS ":0\r\n:1\r\n:2\r\n"
#define AFTER_ATTRIBUTE "$39\r\nSome real reply following the attribute\r\n"

/* Suites compare with these very values. A sample without `resp3` is the same in both. */
static const struct {
    const char *name, *resp2, *resp3;
} samples[] = {
    {"string", "$11\r\nHello World\r\n", NULL},
    {"integer", ":12345\r\n", NULL},
    {"double", "$5\r\n3.141\r\n", ",3.141\r\n"},
    {"bignum", "$37\r\n" BIG_NUMBER "\r\n", "(" BIG_NUMBER "\r\n"},
    {"null", "$-1\r\n", "_\r\n"},
    {"array", "*3\r\n" THREE_NUMBERS, NULL},
    {"set", "*3\r\n" THREE_NUMBERS, "~3\r\n" THREE_NUMBERS},
    {"map", "*6\r\n:0\r\n:0\r\n:1\r\n:1\r\n:2\r\n:0\r\n", "%3\r\n:0\r\n#f\r\n:1\r\n#t\r\n:2\r\n#f\r\n"},
    {"attrib", AFTER_ATTRIBUTE, "|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n" AFTER_ATTRIBUTE},
    {"verbatim", "$25\r\nThis is a verbatim\nstring\r\n", "=29\r\ntxt:This is a verbatim\nstring\r\n"},
    {"true", ":1\r\n", "#t\r\n"},
    {"false", ":0\r\n", "#f\r\n"},
};

static void reply_with_push(call *c) {
    if (!c->reply->resp3) {
        call_fail(c, "ERR RESP2 is not supported by this command");
        return;
    }
    reply_text(c->reply, "Some real reply following the push reply");
    if (c->client->transport) client_push(c->client, SLICE(">2\r\n$16\r\nserver-cpu-usage\r\n:42\r\n"), 0);
}

void debug_protocol(call *c) {
    for (size_t i = 0; i < countof(samples); i++) {
        if (!arg_is(c, 2, samples[i].name)) continue;
        reply_encoded(c->reply, slice_of(c->reply->resp3 && samples[i].resp3 ? samples[i].resp3 : samples[i].resp2));
        return;
    }
    if (arg_is(c, 2, "push")) {
        reply_with_push(c);
    } else {
        call_fail(c, "ERR Wrong protocol type name. Please use one of the following: "
                     "string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false");
    }
}
