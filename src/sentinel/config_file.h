/* The Sentinel's part of the config file. */
#pragma once

#include "config/setting.h"
#include "sentinel/machine.h"

/* Before the settings are read: gives them this mode's defaults, and lets the file have `sentinel` lines. */
void sentinel_file_setup(sentinel *s);
/* A data server's rows, which a file that both include may name. Their lines are kept, and logged as idle. */
void sentinel_file_pass_over(const setting *rows);
/* After that: applies those lines. False, with the cause reported, if one is bad or the file cannot be written. */
bool sentinel_file_apply(void);
/* False, with the cause logged and errno set. */
bool sentinel_file_save(void);
