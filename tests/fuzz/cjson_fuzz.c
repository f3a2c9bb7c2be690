/* Any string survives cjson, and whatever it decodes is encoded to text that it reads back steadily. */
#include "lua_driver.h"

static const char source[] = LUA_DRIVER_SAME "local input = ARGV[1] "
                                             "assert(cjson.decode(cjson.encode(input)) == input) "
                                             "cjson.decode_invalid_numbers(#input % 2 == 0) "
                                             "local ok, value = pcall(cjson.decode, input) "
                                             "if not ok then return end "
                                             "cjson.decode_invalid_numbers(true) "
                                             "cjson.encode_invalid_numbers(true) "
                                             "local rounded = cjson.decode(cjson.encode(value)) "
                                             "assert(same(rounded, cjson.decode(cjson.encode(rounded)))) ";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lua_driver_run(source, data, size);
    return 0;
}
