/* WATCH: a change to a watched key sets CLIENT_WATCH_TRIPPED. Expiry and eviction are changes. */
#pragma once

#include "client/client.h"

void watch_key(client *c, slice key);
void watch_forget(client *c);
size_t watch_count_of(const client *c);
/* Distinct keys, of all clients. */
size_t watch_key_count(void);
/* Also true for an expiry that has passed and that nothing has acted on yet. */
bool watch_is_tripped(const client *c);

/* For the commit. An exchange of a whole database trips the keys that existed before or exist now. */
void watch_signal_key(database *db, slice key);
void watch_signal_db(database *db);
