/* `metrics-port`: /metrics over HTTP, in Prometheus's text format. */
#pragma once

#include "exec/feature.h"

extern const feature metrics_feature;
