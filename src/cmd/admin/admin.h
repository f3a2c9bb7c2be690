/* The administrative commands that need nothing from the process. admin_commands_setup registers them all. */
#pragma once

#include "exec/call.h"

extern const command_spec client_commands[], introspection_commands[], diagnostic_commands[];

void lolwut_command(call *c);
