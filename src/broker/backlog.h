/* When idle stream blocks are compressed, and when they go to disk: the settings, the pace and the figures. */
#pragma once

#include "exec/feature.h"

extern const feature backlog_feature;
