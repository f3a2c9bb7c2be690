/* A replica's connection to its master: the handshake, the full transfer, and trying again. */
#pragma once

#include "base/buf.h"

/* Connects to the master that the settings name, and keeps reconnecting. It ends any earlier connection. */
void link_start(void);
void link_stop(void);

void link_tick(void);
/* Call it often during a load, so that the master does not take this replica for dead. */
void link_keep_alive(void);
/* Connects when it is time to, and loads a snapshot that has arrived. Never call it inside a command. */
void link_finish_turn(void);

/* "connect", "connecting", "handshake", "sync" or "connected", for ROLE. */
const char *link_state_name(void);
/* The lines of INFO from master_link_status to master_link_down_since_seconds. */
void link_info(buf *out);
