/* Runs a fuzz target's Lua source in the scripts' sandbox, with the input as ARGV[1]. */
#pragma once

#include "base/slice.h"

/* Returns the string that `source` returned, valid until the next call; `ptr` is NULL if there was none, or if the run
 * met the limit on time or memory. Any other error, such as a failed assert, aborts. */
slice lua_driver_run(const char *source, const uint8_t *data, size_t size);

/* Lua source that defines same(a, b), a comparison in depth. */
#define LUA_DRIVER_SAME                                                                                                \
    "local function same(a, b) "                                                                                       \
    "  if type(a) ~= 'table' or type(b) ~= 'table' then return a == b or (a ~= a and b ~= b) end "                     \
    "  for k, v in pairs(a) do if type(k) ~= 'table' and not same(v, b[k]) then return false end end "                 \
    "  for k in pairs(b) do if type(k) ~= 'table' and a[k] == nil then return false end end "                          \
    "  return true "                                                                                                   \
    "end "
