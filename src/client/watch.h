/* WATCH: a change to a watched key sets CLIENT_WATCH_TRIPPED. */
#pragma once

#include "client/client.h"

void watch_key(client *c, slice key);
void watch_forget(client *c);

/* For the commit. An exchange of a whole database trips the keys that existed before or exist now. */
void watch_signal_key(database *db, slice key);
void watch_signal_db(database *db);
