/* Each of these registers the commands of one family, with its value types and settings. */
#pragma once

void connection_commands_setup(void); /* PING, AUTH, HELLO, SELECT */
void transaction_commands_setup(void);
void pubsub_commands_setup(void);
void key_commands_setup(void);
void copy_commands_setup(void);
void database_commands_setup(void); /* KEYS, SCAN, FLUSHDB, SWAPDB */
void expiry_commands_setup(void);
void string_commands_setup(void);
void bit_commands_setup(void);
void hyperloglog_commands_setup(void);
void collection_commands_setup(void); /* lists, hashes, sets, sorted sets */
void sort_commands_setup(void);
void geo_commands_setup(void);
void stream_commands_setup(void);
void dump_commands_setup(void);  /* DUMP, RESTORE, MIGRATE */
void admin_commands_setup(void); /* CLIENT, COMMAND, SLOWLOG, LATENCY, MONITOR */

/* `flushed` is called from FLUSHALL, once every database is empty. */
void database_on_flushall(void (*flushed)(void));
