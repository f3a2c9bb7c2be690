/* The administrative commands that need nothing from the process. */
#pragma once

#include "exec/call.h"
#include "exec/feature.h"

extern const feature admin_feature;

extern const command_spec introspection_commands[], diagnostic_commands[], hotkeys_commands[];

void lolwut_command(call *c);
void hotkeys_add_info(buf *out);
