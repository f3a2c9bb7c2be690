/* The stream type and its commands. */
#pragma once

#include "exec/feature.h"

extern const feature streams_feature;

extern const command_spec stream_read_commands[], stream_add_commands[], stream_claim_commands[],
    stream_nack_commands[], stream_delete_commands[], stream_group_commands[], stream_info_commands[],
    stream_requeue_commands[];
