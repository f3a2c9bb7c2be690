/* A replica's connection to its master: the handshake, the full transfer, and trying again. */
#pragma once

#include "base/buf.h"
#include "wire/dial.h"

/* Connects to the master that the settings name, and keeps reconnecting. It ends any earlier connection. */
void link_start(void);
void link_stop(void);
/* Ends the rest between two attempts. */
void link_hurry(void);

/* How this server reaches a master, and the command, if any, with which it logs in. */
enum { LINK_LOGIN_WORDS = 3 };
wire_target link_target(const char *host, int port);
size_t link_login(slice words[LINK_LOGIN_WORDS]);
/* The port at which other servers reach this one. */
int link_own_port(void);

/* For FAILOVER, right after link_start: the other side is a replica, and is told to become the master. An offer that
 * was sent and not answered stays open, since it may have been taken. */
typedef enum { OFFER_NONE, OFFER_UNSENT, OFFER_SENT, OFFER_UNANSWERED, OFFER_TAKEN, OFFER_REFUSED } offer_state;
void link_offer_role(void);
offer_state link_offer_state(void);

void link_tick(void);
/* Call it often during a load, so that the master does not take this replica for dead. */
void link_keep_alive(void);
/* Connects when it is time to, and loads a snapshot that has arrived. Never call it inside a command. */
void link_finish_turn(void);

/* "connect", "connecting", "handshake", "sync" or "connected", for ROLE. */
const char *link_state_name(void);
/* The lines of INFO from master_link_status on. */
void link_info(buf *out);
uint64_t link_input_bytes(void);
void link_stats_info(buf *out);
void link_reset_stats(void);
