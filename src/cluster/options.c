#include "cluster/options.h"

#include "base/checked.h"
#include "cluster/cluster.h"
#include "repl/confirm/confirm.h"
#include "wire/tls.h"

cluster_later_settings cluster_settings;

static const choice endpoint_types[] = {
    {"ip", ENDPOINT_IP}, {"hostname", ENDPOINT_HOSTNAME}, {"unknown-endpoint", ENDPOINT_UNKNOWN}, {0}};

setting cluster_setting_rows[] = {
    {"cluster-allow-pubsubshard-when-down", SETTING_FLAG(&cluster_settings.shard_channels_when_down, "yes"),
     .traits = AFTER_5_0},
    {"cluster-allow-reads-when-down", SETTING_FLAG(&cluster_settings.reads_when_down, "no"), .traits = AFTER_5_0},
    {"cluster-allow-replica-migration", SETTING_FLAG(&cluster_settings.allows_migration, "yes"), .traits = AFTER_5_0},
    {"cluster-announce-hostname", SETTING_TEXT(text, &cluster_settings.hostname, ""), .traits = AFTER_5_0},
    {"cluster-announce-tls-port", SETTING_NUMBER(integer, &cluster_settings.announce_tls_port, "0", 0, 65535),
     .traits = AFTER_5_0},
    {"cluster-link-sendbuf-limit", SETTING_NUMBER(size, &cluster_settings.send_buffer_limit, "0", 0, INT64_MAX),
     .traits = AFTER_5_0},
    {"cluster-port", SETTING_NUMBER(integer, &cluster_settings.bus_port, "0", 0, 65535), .traits = AFTER_5_0 | FIXED},
    {"cluster-preferred-endpoint-type", SETTING_CHOICE(&cluster_settings.endpoint_type, "ip", endpoint_types),
     .traits = AFTER_5_0},
    {0},
};

static int64_t first_set(int64_t wanted, int64_t otherwise) { return wanted ? wanted : otherwise; }

int64_t cluster_bus_port(void) {
    int64_t client_port = tls_settings.cluster ? tls_settings.port : settings.port;
    return first_set(cluster_settings.bus_port, client_port + BUS_PORT_DISTANCE);
}

/* Under tls-cluster, a lone cluster-announce-port stands for the TLS port, as it did before there were two. */
static node_address announced_address(void) {
    bool names_tls_port = tls_settings.cluster && !cluster_settings.announce_tls_port;
    int64_t announced = settings.cluster_announce_port;
    int64_t plain = first_set(names_tls_port ? 0 : announced, settings.port);
    int64_t tls = first_set(names_tls_port ? announced : cluster_settings.announce_tls_port, tls_settings.port);
    node_address address = {.port = (uint16_t)(tls_settings.cluster ? tls : plain),
                            .second_port = (uint16_t)(tls_settings.cluster ? plain : tls),
                            .bus_port = (uint16_t)first_set(settings.cluster_announce_bus_port, cluster_bus_port())};
    node_ip_parse(slice_of(settings.cluster_announce_ip), address.ip);
    return address;
}

cluster_options cluster_read_options(void) {
    return (cluster_options){.address = announced_address(),
                             .hostname = cluster_settings.hostname,
                             .node_timeout = settings.cluster_node_timeout,
                             .replication_ping_ms = saturating_mul(settings.repl_ping_replica_period, 1000),
                             .validity_factor = settings.cluster_replica_validity_factor,
                             .migration_barrier =
                                 max_i64(settings.cluster_migration_barrier, 2 * confirm_replica_count()),
                             .needs_full_coverage = settings.cluster_require_full_coverage,
                             .no_failover = settings.cluster_replica_no_failover || cluster_modules.forbid_failover,
                             .allows_migration = cluster_settings.allows_migration,
                             .uses_tls = tls_settings.cluster};
}

bool cluster_check_names(buf *problem) {
    char ip[NODE_IP_SIZE];
    if (!node_ip_parse(slice_of(settings.cluster_announce_ip), ip)) {
        buf_add_text(problem, "cluster-announce-ip must be an address, or a host name of at most 45 characters");
    } else if (!node_hostname_is_valid(slice_of(cluster_settings.hostname))) {
        buf_add_text(problem, "cluster-announce-hostname may have at most 255 letters, digits, hyphens and dots");
    } else {
        return true;
    }
    return false;
}
