/* The server's own metrics, which are fields of INFO under other names. */
#pragma once

#include "exec/feature.h"

/* Appends those that come from this feature's parts of INFO. */
void figures_add(buf *out, const feature *f);
