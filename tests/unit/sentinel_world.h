/* A simulated world for Sentinel's state machine: one shard called "jobs", its servers, clients that write to it, and
 * a network with delays and partitions. All chance comes from base/random, so a seed repeats a run.
 *
 * It holds three promises by itself, and records the first that is broken in `world.fault`: an epoch has one elected
 * leader; a Sentinel has one vote in an epoch; and a vote is on disk before it is sent. */
#pragma once

#include "base/words.h"
#include "sentinel/model.h"

enum { MOST_SERVERS = 5, MOST_SENTINELS = 5, WRITERS = 2, FIRST_SERVER_PORT = 7000, FIRST_SENTINEL_PORT = 8000 };
enum { NO_MASTER = -1, MOST_EPOCHS = 1024 };

typedef struct {
    int port;
    bool is_up, is_frozen;
    int side; /* of a partition: only nodes on the same side reach each other */
} world_node;

/* Writes form a tree. A server's data is a path from the root, and its offset that path's length. */
typedef struct {
    int32_t parent, offset;
    bool is_confirmed;
} world_write;

typedef struct {
    world_node node;
    int master; /* an index, or NO_MASTER */
    int priority, run_id, history_id, lag;
    bool knows_write_pause, is_loading;
    int32_t newest_write, write_in_flight;
    bool link_is_up;
    int64_t link_down_at, replicate_at, paused_until;
    bool pauses_all;
} world_server;

typedef struct {
    world_node node;
    sentinel *machine;
    buf disk;
    bool disk_is_broken, has_crashed;
    int64_t clock_skew, run_at;
    int8_t votes[MOST_EPOCHS]; /* 1 + for whom, as others were told */
    buf log;                   /* a line for each event */
} world_sentinel;

typedef struct {
    int server; /* NO_MASTER while it must ask a Sentinel */
    int64_t write_at;
} world_writer;

typedef struct {
    int64_t due, sent_at;
    size_t end; /* in `bytes` */
} world_packet;

/* One direction of a connection. The first `arrived` bytes have reached the receiver's kernel. */
typedef struct {
    buf bytes, packets;
    size_t arrived;
} world_pipe;

typedef struct {
    world_sentinel *from;
    sentinel_link *link; /* NULL once the Sentinel has let go */
    world_node *to;
    world_pipe out, back;
    int64_t opens_at, delivery_limit; /* `opens_at` is 0 once it has */
    bool is_closed, is_subscribed, in_transaction;
    buf queued;
    size_t queued_count;
} world_connection;

typedef struct {
    int64_t now, model_at;
    int longest_delay, last_id;
    size_t server_count, sentinel_count, connection_count;
    world_server servers[MOST_SERVERS];
    world_sentinel sentinels[MOST_SENTINELS];
    world_writer writers[WRITERS];
    world_connection **connections;
    buf writes;
    int8_t leaders[MOST_EPOCHS];
    int promotions;
    bool traces;
    buf fault;
} simulated_world;

extern simulated_world world;

/* sentinel_world.c. Server 0 is the master, and every Sentinel knows all others. `directives` are further lines. */
void world_begin(size_t servers, size_t sentinels, int quorum, const char *directives);
void world_end(void);
void world_run(int64_t ms);
/* Stops at the first ms at which `holds`, and returns whether that came. */
bool world_run_until(bool (*holds)(void), int64_t longest);

/* The Sentinel's view of the shard, with its clock set. Whatever is done to it is acted on at once. */
shard *world_shard(size_t index);
void world_start_sentinel(world_sentinel *s);
void world_kill_sentinel(world_sentinel *s);
/* Ends partitions, freezes and disk faults, and starts what is down. */
void world_heal(void);
bool world_has_logged(size_t index, const char *text);

/* Every Sentinel names the same master, and every other server replicates it. */
bool world_agrees(void);
/* The index of the server that the Sentinel gives to clients. */
int world_named_master(size_t index);

bool world_reaches(const world_node *from, const world_node *to);
void world_send_back(world_connection *c, slice bytes);
/* The length of the first command that has arrived, which is put in `words`, or 0. */
size_t world_read_command(slice input, slice words[8], size_t *count);
void world_consume(world_pipe *pipe, size_t size);

/* sentinel_servers.c */
void world_begin_servers(void);
/* From now on the servers also run confirm_model.h, which has data of its own. */
void world_confirm_writes(uint64_t needed);
void world_start_server(world_server *s);
void world_kill_server(world_server *s);
void world_set_master(world_server *s, int master);
void world_serve(world_server *s, world_connection *c);
/* Replicates and writes what is due. Returns when there is more. */
int64_t world_run_servers(void);
/* Of the confirmed writes, how many that server lacks, and how many there are. */
size_t world_lost_writes(const world_server *s);
size_t world_confirmed_writes(void);
