/* Active defragmentation: decides when db/defrag runs, and how much of the time it gets. */
#pragma once

#include "exec/feature.h"

extern const feature defragmenter_feature;

/* The percentage of the time that it may take now; 0 at rest. */
int64_t defragmenter_effort(void);
/* For how long it has not been at rest: this time, and in all. */
int64_t defragmenter_current_ms(void);
int64_t defragmenter_total_ms(void);
