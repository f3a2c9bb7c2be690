/* CLUSTER, ASKING, READONLY and READWRITE. */
#pragma once

#include "cluster/core/view.h"
#include "exec/call.h"

extern const command_spec cluster_commands[];

/* The subcommands run only in cluster mode, on a view whose time is set. Those that return false have replied with the
 * error and changed nothing. */
typedef bool cluster_handler(call *c, cluster *view);

/* A node that is not known is `ERR Unknown node ID`. */
bool arg_node(call *c, const cluster *view, size_t at, cluster_node **n);

/* show.c */
cluster_handler cluster_info_command, cluster_myid_command, cluster_myshardid_command, cluster_nodes_command,
    cluster_replicas_command, cluster_slots_command, cluster_shards_command, cluster_links_command,
    cluster_count_failure_reports_command, cluster_keyslot_command, cluster_countkeysinslot_command,
    cluster_getkeysinslot_command;

/* manage_slots.c */
cluster_handler cluster_addslots_command, cluster_delslots_command, cluster_addslotsrange_command,
    cluster_delslotsrange_command, cluster_flushslots_command, cluster_setslot_command, cluster_bumpepoch_command,
    cluster_set_config_epoch_command;

/* manage_nodes.c */
cluster_handler cluster_meet_command, cluster_forget_command, cluster_replicate_command, cluster_failover_command,
    cluster_reset_command, cluster_saveconfig_command;
