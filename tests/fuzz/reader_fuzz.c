/* The reply reader must judge input alike whether it comes whole or in pieces, and whatever it accepts must be safe
 * to walk. */
#include "base/mem.h"
#include "base/panic.h"
#include "resp/reader.h"

enum { MOST = 4096 };

/* Copies of just the right size let ASan see any read past the end. */
static resp_status measure(slice input, size_t step, size_t *size) {
    resp_progress progress = {0};
    resp_status status = RESP_INCOMPLETE;
    for (size_t have = 0; status == RESP_INCOMPLETE && have < input.len;) {
        have = min_size(have + step, input.len);
        char *arrived = mem_dup(input.ptr, have);
        status = resp_measure((slice){arrived, have}, MOST, &progress, size);
        mem_free(arrived);
    }
    return status;
}

static void walk(slice reply) {
    char *copy = mem_dup(reply.ptr, reply.len);
    const char *end = copy + reply.len;
    resp_cursor by_item = {copy}, at_once = {copy};
    for (int64_t left = 1; left > 0; left--) {
        resp_item item = resp_next(&by_item);
        if (resp_is_aggregate(&item)) left += item.number;
        if (item.kind <= RESP_STRING) require(item.text.ptr > copy && item.text.len <= (size_t)(end - item.text.ptr));
    }
    resp_skip(&at_once);
    require(by_item.at == end && at_once.at == end);
    mem_free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (slice input = {(const char *)data, min_size(size, 2 * (size_t)MOST)}; input.len;) {
        size_t whole = 0, in_pieces = 0;
        resp_status status = measure(input, input.len, &whole);
        require(measure(input, 1 + size % 7, &in_pieces) == status && in_pieces == whole && whole <= MOST);
        if (status != RESP_WHOLE) break;
        walk((slice){input.ptr, whole});
        input = slice_from(input, whole);
    }
    return 0;
}
