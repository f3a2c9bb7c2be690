/* Directives of Redis 6 and later. One is accepted only at a value that describes what this server does anyway, so that
 * nobody believes in a protection that is not there. */
#pragma once

#include "config/setting.h"

bool newer_knows(slice name);
/* For a name that newer_knows. */
bool newer_read(slice name, directive *line);

/* Whether the configuration so far was written for a later Redis, whose rules for `save` differ. */
bool newer_was_seen(void);
void newer_set_seen(void);
