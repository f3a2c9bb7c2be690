/* The cluster's settings. Those that 5.0 has are rows of config/table.c. */
#pragma once

#include "cluster/core/view.h"
#include "config/setting.h"

typedef enum { ENDPOINT_IP, ENDPOINT_HOSTNAME, ENDPOINT_UNKNOWN } endpoint_type;

typedef struct {
    int64_t bus_port, announce_tls_port, send_buffer_limit;
    char *hostname;
    int endpoint_type;
    bool reads_when_down, shard_channels_when_down, allows_migration;
} cluster_later_settings;

extern cluster_later_settings cluster_settings;
extern setting cluster_setting_rows[];

/* The port that the bus listens on. It may be out of range. */
int64_t cluster_bus_port(void);
cluster_options cluster_read_options(void);
/* Whether the settings can be announced. If not, `problem` says why. */
bool cluster_check_names(buf *problem);
