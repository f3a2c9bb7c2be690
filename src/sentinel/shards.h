/* Adding, finding and forgetting shards and their instances. */
#pragma once

#include "sentinel/model.h"

shard *shard_find(const sentinel *s, slice name);
shard *shard_find_by_address(const sentinel *s, slice host, int64_t port);
/* A name goes into lines of INFO, so it holds no control characters. */
bool shard_name_is_valid(slice name);
/* The name must be free. */
shard *shard_add(sentinel *s, slice name, const endpoint *address, int64_t quorum);
/* False, with the shard still there, if that cannot be saved. */
bool shard_remove(shard *sh);
void shard_free(shard *sh);
void shard_announce(const shard *sh);

/* Where clients are sent: to the promoted replica, from its promotion on. */
const endpoint *shard_current_address(const shard *sh);
/* Forgets the replicas, the peers and any failover. */
void shard_reset(shard *sh);
/* Makes `address` the master's, and every other server a replica. All instances but the peers are replaced. */
void shard_switch(shard *sh, const endpoint *address);

instance *shard_find_replica(const shard *sh, const endpoint *address);
instance *shard_add_replica(shard *sh, const endpoint *address);
instance *shard_find_peer(const shard *sh, slice id);
instance *shard_find_peer_at(const shard *sh, const endpoint *address);
/* Neither the ID nor the address may be known to the shard. */
instance *shard_add_peer(shard *sh, slice id, const endpoint *address);
void shard_forget_peer(instance *peer);

/* For new credentials. */
void shard_redial_servers(shard *sh);
void sentinel_redial_peers(sentinel *s);
