/* Sentinel mode: the state machine on real sockets, files and time. */
#pragma once

#include "exec/feature.h"
#include "resp/reply.h"
#include "sentinel/machine.h"

/* The first reads the `sentinel` lines, and stands before the process detaches, so that errors reach the terminal. */
extern const feature sentinel_config_feature, sentinel_feature;

/* For this folder's commands: the machine, with its clock set. */
sentinel *sentinel_now(void);
void sentinel_reply_scripts(reply *r);
