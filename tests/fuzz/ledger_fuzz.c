/* What nodes that confirm writes say of themselves. Whatever parses must come back the same, and be safe to judge. */
#include "base/panic.h"
#include "data_driver.h"
#include "repl/confirm/succession.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice text = {(const char *)data, size};
    standing said, again;
    uint64_t shard;
    ballot fence = {0};
    fence_parse(text, &shard, &fence);
    if (!standing_parse(text, &said)) return 0;
    buf first = {0}, second = {0};
    standing_format(&said, &first);
    require(standing_parse(buf_slice(&first), &again));
    standing_format(&again, &second);
    require(slice_equal(buf_slice(&first), buf_slice(&second)));
    require(succession_conclude(&(testimony){.said = &said}, 1, &said.promised).missing <= said.ledger.count);
    ledger_revise(&said.ledger, &(attendance){0}, true, UINT32_MAX);
    buf_free(&first);
    buf_free(&second);
    return 0;
}
