/* Each of these registers the commands of one family, with its value types and settings. */
#pragma once

void connection_commands_setup(void); /* PING, AUTH, HELLO, SELECT, MULTI, pub/sub */
void key_commands_setup(void);        /* generic keys, expiry, SCAN */
void string_commands_setup(void);     /* strings, bits, HyperLogLog */
void collection_commands_setup(void); /* lists, hashes, sets, sorted sets */
void sort_commands_setup(void);
void geo_commands_setup(void);
void stream_commands_setup(void);
void dump_commands_setup(void);  /* DUMP, RESTORE, MIGRATE */
void admin_commands_setup(void); /* CLIENT, COMMAND, CONFIG, SLOWLOG, LATENCY, MONITOR */
