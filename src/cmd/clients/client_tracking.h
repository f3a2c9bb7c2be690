/* The subcommands of CLIENT that concern tracking. */
#pragma once

#include "exec/call.h"

void client_tracking_command(call *c);
void client_caching_command(call *c);
void client_getredir_command(call *c);
void client_trackinginfo_command(call *c);
