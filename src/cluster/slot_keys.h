/* Keeping the keys in step with the slots. */
#pragma once

#include "cluster/core/view.h"

size_t cluster_keys_in(unsigned slot);
/* After the load: gives every slot in which a master has keys a reason to be here. False, with the cause logged, stops
 * the start. */
bool cluster_account_for_keys(cluster *c);
/* Deletes the keys of the slots that were lost to a claim, here and on the replicas: for about a millisecond, or all.
 * Returns whether there is more that it could do at once. */
bool cluster_drop_lost_keys(cluster *c, bool all);
