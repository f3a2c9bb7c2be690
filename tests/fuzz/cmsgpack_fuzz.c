/* What cmsgpack unpacks, it packs and unpacks again to the same, down to the depth that it packs. */
#include "lua_driver.h"

static const char source[] =
    LUA_DRIVER_SAME "local input = ARGV[1] "
                    "pcall(cmsgpack.unpack_limit, input, 3, #input % 5) "
                    "local ok, value = pcall(cmsgpack.unpack, input) "
                    "if not ok then return end "
                    "local function shallow(t, room) "
                    "  if type(t) ~= 'table' then return true end "
                    "  for k, v in pairs(t) do "
                    "    if room == 1 or not shallow(k, room - 1) or not shallow(v, room - 1) then return false end "
                    "  end "
                    "  return true "
                    "end "
                    "local packed = cmsgpack.pack(value) "
                    "assert(not shallow(value, 16) or same(value, cmsgpack.unpack(packed))) ";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lua_driver_run(source, data, size);
    return 0;
}
