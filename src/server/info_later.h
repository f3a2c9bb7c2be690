/* The fields and sections of INFO that came after 5.0 and span several features. */
#pragma once

#include "exec/feature.h"

extern const feature later_info_feature;
