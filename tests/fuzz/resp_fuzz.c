/* The request parser must give the same requests whether the input comes whole or in pieces. */
#include "base/mem.h"
#include "base/panic.h"
#include "resp/encode.h"
#include "resp/request.h"

/* What a connection would make of `input` if it arrived `step` bytes at a time, as canonical RESP. */
static buf transcript(slice input, size_t step, const request_limits *limits) {
    buf out = {0};
    request_args args = {0};
    request_progress progress = {0};
    for (size_t have = min_size(step, input.len); input.len;) {
        /* A copy of just the right size lets ASan see any read past what has arrived. */
        char *arrived = mem_dup(input.ptr, have);
        size_t size, start = out.len;
        args.count = 0;
        request_status status = request_parse((slice){arrived, have}, limits, &progress, &args, &size);
        if (status < REQUEST_INCOMPLETE) {
            require(size > 0 && size <= have);
            resp_add_command(&out, args.items, args.count);
            if (status == REQUEST_ARRAY && args.count) {
                require(slice_equal(slice_from(buf_slice(&out), start), (slice){arrived, size}));
            }
            input = slice_from(input, size);
            have -= size;
        }
        mem_free(arrived);
        if (status == REQUEST_MALFORMED) buf_add_text(&out, args.error);
        if (status == REQUEST_MALFORMED || (status == REQUEST_INCOMPLETE && have == input.len)) break;
        if (status == REQUEST_INCOMPLETE || have == 0) have = min_size(have + step, input.len);
    }
    request_args_free(&args);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0 || size > REQUEST_MAX_LINE) return 0;
    slice input = {(const char *)data, size};
    request_limits limits = {REQUEST_MAX_ARGS, 1 << 20, .unauthenticated = size % 2};
    buf whole = transcript(input, size, &limits), pieces = transcript(input, 1 + size % 7, &limits);
    require(slice_equal(buf_slice(&whole), buf_slice(&pieces)));
    buf_free(&whole);
    buf_free(&pieces);
    return 0;
}
