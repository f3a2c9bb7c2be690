/* The two descriptions of a row: COMMAND INFO's and COMMAND DOCS's. */
#pragma once

#include "exec/call.h"

/* In the form of the version that redis-compat names. */
void reply_command_info(reply *r, const command *cmd);
/* A key spec's flags, as a set. */
void reply_key_access(reply *r, unsigned access);

void reply_command_docs(reply *r, const command *cmd);
