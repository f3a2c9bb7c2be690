/* The input is a format, a newline and data. What struct unpacks has the size that it measures and packs. */
#include "lua_driver.h"

static const char source[] = "local format, data = ARGV[1]:match('^([^\\n]*)\\n?(.*)') "
                             "local measured, size = pcall(struct.size, format) "
                             "pcall(struct.pack, format, #data, data, -#data, 0 / 0, data, 2 ^ 63, 1e300) "
                             "pcall(struct.unpack, format, data, #data - 3) "
                             "local values = {pcall(struct.unpack, format, data)} "
                             "if not values[1] or not measured or #values > 1000 then return end "
                             "assert(values[#values] == size + 1) "
                             "assert(#struct.pack(format, unpack(values, 2)) == size) ";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lua_driver_run(source, data, size);
    return 0;
}
