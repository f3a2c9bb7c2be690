/* Telling an append-only file that Redis 5.0 could load from one that needs converting. */
#pragma once

#include "base/slice.h"

/* Whether a logged command uses a name or an option that came after 5.0. */
bool aof_command_is_newer(const slice *argv, size_t argc);
