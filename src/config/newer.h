/* The settings of later Redis versions and of Valkey whose features this server lacks. One that only tunes something
 * takes any valid value, and the log says that it has no effect. One that would guard something takes its default
 * alone, so that nobody believes in a protection that is not there. */
#pragma once

#include "config/setting.h"

extern setting newer_settings[];
extern const size_t newer_setting_count;
