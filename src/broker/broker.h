/* The stream policies, as the server sees them. */
#pragma once

#include "exec/feature.h"

extern const feature broker_feature;
