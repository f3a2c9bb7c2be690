/* MONITOR. */
#pragma once

#include "client/client.h"

extern chain monitors;

void monitor_add(client *c);
void monitor_remove(client *c);
/* Shows a command of `source` to every monitor. The caller has hidden its secret words. */
void monitor_feed(const client *source, const slice *words, size_t count);
