/* The `user default ...` line that Redis 6 and later add to any file that they rewrite. It is accepted where it only
 * repeats `requirepass`, or its absence, and CONFIG REWRITE drops it. */
#pragma once

#include "config/setting.h"

extern const setting_kind kind_default_user;

/* Once all lines are read. Otherwise the whole message is in `report`. */
bool default_user_agrees(buf *report);
