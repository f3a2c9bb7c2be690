/* `redis-compat`: the Redis that this server claims to be. It decides the reported version and the few replies in which
 * later versions clash with 5.0, never the files or the replication stream. docs/later-versions.md lists those.
 */
#pragma once

#include "base/version.h"
#include "config/settings.h"

typedef enum { COMPAT_5_0, COMPAT_6_2, COMPAT_7_0, COMPAT_7_2, COMPAT_7_4, COMPAT_8_8 } compat_level;

static inline bool compat_at_least(compat_level level) { return unlikely(settings.redis_compat >= (int)level); }

static inline const char *compat_version(void) {
    static const char *const versions[] = {REDIS_VERSION, "6.2.6", "7.0.15", "7.2.0", "7.4.7", "8.8.0"};
    return versions[settings.redis_compat];
}
