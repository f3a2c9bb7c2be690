/* Modules, as the rest of the server sees them. */
#pragma once

#include "exec/feature.h"

/* It starts before the users' rules are read and the data is loaded, which both may name what modules add. */
extern const feature module_feature;
