/* Any string as a HyperLogLog. If its runs are sound, adding to it must equal adding to plain registers. */
#include "base/panic.h"
#include "types/hll.h"

static void require_registers(slice hll, const hll_registers *expected) {
    hll_registers stored = {0};
    require(hll_has_header(hll) && hll_merge(&stored, hll) && memcmp(&stored, expected, sizeof stored) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice input = {(const char *)data, size};
    if (!hll_has_header(input)) return 0;
    hll_registers registers = {0};
    bool sound = hll_merge(&registers, input);
    buf hll = {0};
    hll_describe_runs(input, &hll);
    hll.len = 0;
    buf_add_slice(&hll, input);
    /* The header's spare bytes choose where the offers fall, so that they can meet the input's own runs. */
    for (unsigned i = 0; i < 24; i++) {
        hll_offer offer = {(uint16_t)((load_le16(data + 5) + i * 5 % 12) % HLL_REGISTERS), (data[7] + i / 8) % 51 + 1};
        int current = hll_register(buf_slice(&hll), offer.index);
        if (sound) require(current == registers.at[offer.index]);
        if (current < 0 || current >= offer.value) continue;
        require(hll_raise(&hll, offer, 200) || !sound);
        registers.at[offer.index] = offer.value;
    }
    if (sound) {
        require_registers(buf_slice(&hll), &registers);
        require(hll_estimate(&registers) <= INT64_MAX);
        hll_store(&hll, &registers, size);
        require_registers(buf_slice(&hll), &registers);
    }
    buf_free(&hll);
    return 0;
}
