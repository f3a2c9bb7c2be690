/* The Sentinel's part of the config file. */
#pragma once

#include "sentinel/machine.h"

/* Before the settings are read: gives them this mode's defaults, and lets the file have `sentinel` lines. */
void sentinel_file_setup(sentinel *s);
/* After that: applies those lines. False, with the cause reported, if one is bad or the file cannot be written. */
bool sentinel_file_apply(void);
/* False, with the cause logged and errno set. */
bool sentinel_file_save(void);
