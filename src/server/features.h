/* What the server is made of. */
#pragma once

#include "exec/feature.h"

/* For features_setup. */
extern const feature *const data_server_features[], *const sentinel_features[];
