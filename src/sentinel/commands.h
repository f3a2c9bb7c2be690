/* SENTINEL, and this mode's ROLE and PUBLISH. */
#pragma once

#include "exec/call.h"
#include "sentinel/model.h"

extern const command_spec sentinel_commands[];

/* The shard that the third word names. NULL after an error reply. */
shard *arg_shard(call *c);
bool call_fail_sentinel_arity(call *c);
/* After a failed save, while errno has its cause. */
bool call_fail_unsaved(call *c);

/* reconfigure.c. Each is on disk before its reply, or has changed nothing. */
command_handler sentinel_monitor_command, sentinel_remove_command, sentinel_set_command, sentinel_reset_command,
    sentinel_flushconfig_command, sentinel_config_command;
void sentinel_hide_secrets(slice *argv, size_t argc);
