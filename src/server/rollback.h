/* --for-rollback: what a stock Redis 5.0 would refuse or lose, given this configuration and these files. */
#pragma once

#include "base/compiler.h"

/* Before the configuration is read. */
void rollback_watch_config(void);
/* After the data is loaded. Prints each finding with its remedy, and returns whether nothing is refused. */
bool rollback_report(void);
