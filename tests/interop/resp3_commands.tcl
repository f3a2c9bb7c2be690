# Scripts for resp3.test, one command a line. Each runs on fresh servers.
#
#     ragged: COMMAND    the lengths of arrays may differ
#     error: COMMAND     the reply is an error; no other may be
#     aside: COMMAND     on a connection of its own
#     more:              a further reply
#     COMMAND => GLOB    the reply in the notation of .cases files, where Redis 7.0 has none to compare with

set resp3_scripts {
    users {
        ACL SETUSER u on nopass ~a (+get ~b)
        ACL GETUSER u => %?"flags" ~?"on" "nopass" * "selectors" ?%?"commands" *
        ACL GETUSER none
        ACL USERS
        ACL LIST
        ACL WHOAMI
        ACL DRYRUN u GET b
        ACL CAT transaction
        ACL GENPASS
        error: AUTH none wrong
        ACL LOG => ?%?"count" 1 * "age-seconds" ,*
        ACL DELUSER u
        error: ACL LOAD
        error: ACL SAVE
        ragged: ACL HELP
    }
    strings {
        SET k v
        SET k v NX
        SET k w GET
        GET k
        GET none
        GETSET k v
        GETSET new v
        GETEX k EX 100
        GETEX none
        GETDEL new
        GETDEL new
        SETNX k v
        SETEX k 100 v
        PSETEX k 100000 v
        MSET a 1 b 2
        MSETNX a 1
        MSETEX 1 b 2 EX 100 => 1
        DIGEST b => "fb95a7322f5da314"
        DELEX b IFEQ 3 => 0
        DELIFEQ b 3 => 0
        MGET a none
        APPEND k w
        STRLEN k
        SETRANGE k 1 x
        GETRANGE k 0 1
        SUBSTR none 0 1
        INCR a
        DECR a
        INCRBY a 2
        DECRBY a 2
        INCRBYFLOAT a 0.5
        INCREX n BYFLOAT 0.5 => [,0.5 ,0.5]
        LCS k k
        LCS k k IDX WITHMATCHLEN
        SETBIT bits 9 1
        GETBIT bits 9
        BITCOUNT bits
        BITPOS bits 1
        BITFIELD_RO bits GET u4 0
        BITOP NOT other bits
        BITFIELD bits GET u4 0 OVERFLOW FAIL INCRBY u2 0 9
        PFADD p a
        PFCOUNT p
        PFMERGE q p
        PFDEBUG ENCODING p
        PFDEBUG DECODE p
        PFDEBUG TODENSE p
        PFDEBUG GETREG p
        PFSELFTEST
    }
    keys {
        RANDOMKEY
        SET k v
        RANDOMKEY
        KEYS *
        SCAN 0
        EXISTS k
        TOUCH k
        TYPE k
        EXPIRE k 100
        PEXPIRE k 100000
        EXPIREAT k 9000000000
        PEXPIREAT k 9000000000000
        TTL k
        PTTL k
        EXPIRETIME k
        PEXPIRETIME k
        PERSIST k
        DUMP k
        DUMP none
        RESTORE a 0 <dump>
        RESTORE-ASKING b 0 <dump>
        RESTORE-STREAM b ABORT => +"OK"
        MIGRATE 127.0.0.1 <port> none 0 100
        COPY k c
        RENAME c d
        RENAMENX d k
        MOVE d 1
        OBJECT ENCODING k
        OBJECT ENCODING none
        OBJECT REFCOUNT k
        OBJECT IDLETIME k
        CONFIG SET maxmemory-policy allkeys-lfu
        OBJECT FREQ k
        ragged: OBJECT HELP
        RPUSH l 2 1
        SORT l
        SORT_RO l
        SORT l GET # GET none*
        SORT l STORE m
        DEL a
        UNLINK b
        DBSIZE
        SWAPDB 0 1
        SELECT 1
        FLUSHDB
        FLUSHALL
    }
    lists {
        RPUSH l a b c d e f g h i j k l m n
        LPUSH l a
        LPUSHX l a
        RPUSHX none a
        LLEN l
        LINDEX l 0
        LINDEX l 99
        LPOS l a
        LPOS l none
        LPOS l a COUNT 0
        LSET l 0 v
        LINSERT l AFTER a v
        LRANGE l 0 1
        LRANGE none 0 1
        LREM l 1 v
        LTRIM l 0 -1
        LPOP l
        LPOP none
        RPOP l 2
        RPOP none 2
        BLPOP l 0
        BRPOP l 0
        BLPOP none 1
        RPOPLPUSH l m
        RPOPLPUSH none m
        BRPOPLPUSH l m 0
        LMOVE l m LEFT LEFT
        BLMOVE l m LEFT LEFT 0
        BLMOVE none m LEFT LEFT 0.01
        LMPOP 1 l LEFT COUNT 2
        LMPOP 1 none LEFT
        BLMPOP 0 1 l LEFT
    }
    hashes {
        HSET h a 1
        HMSET h b 2
        HSETNX h a 1
        HGET h a
        HGET h none
        HMGET h a none
        HEXISTS h a
        HSTRLEN h a
        HLEN h
        HINCRBY h a 1
        HINCRBYFLOAT h a 0.5
        HGETALL h
        HGETALL none
        HKEYS h
        HKEYS none
        HVALS h
        HSCAN h 0
        HSCAN none 0
        HSETEX other FIELDS 1 f v => 1
        HPEXPIREAT other 4000000000000 FIELDS 2 f none => ?1 -2?
        HEXPIREAT other 4000000000 GT FIELDS 1 f => ?0?
        HEXPIRE other 100 NX FIELDS 1 f => ?0?
        HPEXPIRE other 100 NX FIELDS 1 f => ?0?
        HEXPIRETIME other FIELDS 1 f => ?4000000000?
        HPEXPIRETIME other FIELDS 1 f => ?4000000000000?
        HPERSIST other FIELDS 1 f => ?1?
        HTTL other FIELDS 1 f => ?-1?
        HPTTL other FIELDS 1 f => ?-1?
        HGETEX other FIELDS 2 f none => ?"v" null?
        HRANDFIELD other => "f"
        HRANDFIELD none
        HRANDFIELD other -2 WITHVALUES => ??"f" "v"? ?"f" "v"??
        HGETDEL other FIELDS 1 f => ?"v"?
        HDEL h a
    }
    sets {
        SADD s a b c d e f
        SCARD s
        SISMEMBER s a
        SMISMEMBER s a none
        SINTERCARD 1 s
        SMEMBERS s
        SMEMBERS none
        SMOVE s t a
        SREM s b
        SINTER s s
        SINTER s none
        SUNION s t
        SDIFF s t
        SINTERSTORE u s t
        SUNIONSTORE u s t
        SDIFFSTORE u s t
        SSCAN s 0
        SRANDMEMBER s
        SRANDMEMBER none
        SRANDMEMBER s 2
        SRANDMEMBER s 9
        SRANDMEMBER s -2
        SRANDMEMBER s 0
        SRANDMEMBER none 2
        SPOP s
        SPOP none
        SPOP s 0
        SPOP s 1
        SPOP s 9
        SPOP none 2
    }
    {sorted sets} {
        ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g 8 h 9 i 10 j 11 k inf l
        ZADD z INCR 0.5 a
        ZADD z NX INCR 1 a
        ZINCRBY z 0.1 a
        ZCARD z
        ZSCORE z l
        ZSCORE z none
        ZMSCORE z a none
        ZRANDMEMBER z
        ZRANDMEMBER z 2 WITHSCORES
        ZRANDMEMBER z -2 WITHSCORES
        ZUNION 1 z WITHSCORES
        ZINTER 1 z
        ZDIFF 1 none WITHSCORES
        ZINTERCARD 1 z
        ZRANK z a
        ZREVRANK z none
        ZCOUNT z 1 2
        ZLEXCOUNT z - +
        ZRANGE z 0 1
        ZRANGE z 0 1 WITHSCORES
        ZRANGE none 0 1 WITHSCORES
        ZREVRANGE z 0 1 WITHSCORES
        ZRANGEBYSCORE z 1 3 WITHSCORES
        ZREVRANGEBYSCORE z 3 1 WITHSCORES
        ZRANGEBYLEX z - +
        ZREVRANGEBYLEX z + -
        ZSCAN z 0
        ZUNIONSTORE y 1 z
        ZINTERSTORE y 1 z
        ZDIFFSTORE y 1 z
        ZRANGESTORE y z 0 -1
        ZREM y a
        ZREMRANGEBYRANK y 0 0
        ZREMRANGEBYSCORE y 0 4
        ZREMRANGEBYLEX y - +
        ZPOPMIN z
        ZPOPMIN z 1
        ZPOPMAX z 2
        ZPOPMAX none
        ZPOPMAX none 2
        BZPOPMIN z 0
        BZPOPMAX z 0
        ZMPOP 1 z MIN COUNT 2
        ZMPOP 1 none MIN
        BZMPOP 0 1 z MAX
        BZMPOP 0.01 1 none MAX
    }
    geo {
        GEOADD g 10 50 a 10.1 50.1 b
        GEOPOS g a none
        GEOPOS none a
        GEODIST g a b
        GEODIST g a none
        GEOHASH g a none
        GEORADIUS g 10 50 99 km
        GEORADIUS g 10 50 99 km WITHCOORD WITHDIST WITHHASH
        GEORADIUS g 10 50 99 km STORE d
        GEORADIUS_RO none 10 50 99 km
        GEORADIUSBYMEMBER g a 99 km WITHDIST
        GEORADIUSBYMEMBER_RO g a 99 km WITHCOORD
        GEOSEARCH g FROMMEMBER a BYRADIUS 99 km WITHCOORD WITHDIST
        GEOSEARCHSTORE d g FROMMEMBER a BYRADIUS 99 km
    }
    streams {
        XADD x 1-1 f v
        XADD x 2-1 f v
        XADD x 3-1 f v
        XADD x 4-1 f v
        XADD none NOMKSTREAM * f v
        XLEN x
        XRANGE x - +
        XRANGE x - + COUNT 0
        XREVRANGE none + -
        XREAD STREAMS x 0
        XREAD STREAMS x $
        XREAD BLOCK 1 STREAMS x $
        XGROUP CREATE x g 0
        XGROUP SETID x g 0
        XGROUP CREATECONSUMER x g c
        XPENDING x g
        XREADGROUP GROUP g c STREAMS x >
        XREADGROUP GROUP g c STREAMS x >
        XREADGROUP GROUP g other STREAMS x 0
        XPENDING x g
        XPENDING x g - + 9
        XCLAIM x g c 0 1-1
        XCLAIM x g c 0 1-1 JUSTID
        XDEL x 2-1
        XREADGROUP GROUP g c STREAMS x 0
        XAUTOCLAIM x g c 0 0
        XAUTOCLAIM x g c 0 0 JUSTID
        XINFO STREAM x
        XINFO GROUPS x
        XINFO CONSUMERS x g
        XINFO HEALTH x => [%["name" "g" "lag" 0 *]]
        XACK x g 1-1
        XTRIM x MAXLEN 0
        XINFO STREAM x
        XSETID x 9-1
        XGROUP DELCONSUMER x g c
        XGROUP DESTROY x g
        ragged: XGROUP HELP
        ragged: XINFO HELP
    }
    {streams of Redis 8} {
        XGROUP CREATE x g 0 MKSTREAM
        XADD x 1-1 f v
        XADD x 2-1 f v
        XREADGROUP GROUP g c STREAMS x >
        XNACK x g FAIL IDS 1 1-1 => 1
        XREQUEUE x:dead - + => 0
        XINFO WAITING x g => %["delayed" 0 "behind-key" 0 "ready" 0 "resting" 0 "next-due" null]
        XINFO QUEUES MATCH x => [%["key" "x" "name" "g" * "group-rule" null]]
        XREADGROUP GROUP g c CLAIM 0 COUNT 1 STREAMS x > => %["x" [["1-1" ["f" "v"] * 1]]]
        XCFGSET x IDMP-MAXSIZE 9 => +"OK"
        XIDMPRECORD x producer token 2-1 => +"OK"
        XACKDEL x g IDS 2 1-1 9-1 => [1 -1]
        XDELEX x IDS 1 2-1 => [1]
    }
    {transactions and scripts} {
        WATCH k
        UNWATCH
        MULTI
        DISCARD
        MULTI
        HGETALL none
        BLPOP none 0
        BRPOPLPUSH none l 0
        EXEC
        WATCH k
        aside: SET k v
        MULTI
        EXEC
        EVAL {return {1, 'a', {2}, false, {ok = 'fine'}}} 0
        EVAL {return nil} 0
        EVAL_RO {redis.setresp(3) return {true, {double = 1.5}, {map = {a = 1}}, {set = {a = 1}}, redis.call('GET', 'none')}} 0
        EVALSHA_RO 79cefb99366d8809d2e903c5f36f50c2b731913f 0
        FUNCTION LOAD "#!lua name=lib\nredis.register_function{function_name='f', callback=function() return {map={}} end, flags={'no-writes'}}"
        FCALL f 0
        FCALL_RO f 0
        FUNCTION LIST WITHCODE
        FUNCTION STATS
        FUNCTION DUMP
        error: FUNCTION RESTORE damaged
        error: FUNCTION KILL
        FUNCTION DELETE lib
        FUNCTION FLUSH
        EVAL {return true} 0
        EVAL {return false} 0
        EVAL {return 1.5} 0
        HSET h f v
        ZADD z 1.5 m
        EVAL {return redis.call('HGETALL', 'h')} 0
        EVAL {return redis.call('ZRANGE', 'z', 0, 0, 'WITHSCORES')} 0
        EVAL {return redis.call('GET', 'none')} 0
        SCRIPT LOAD {return 1}
        EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0
        SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db
        SCRIPT FLUSH
        SCRIPT DEBUG NO
        error: SCRIPT KILL
        ragged: SCRIPT HELP
    }
    pub/sub {
        UNSUBSCRIBE
        SUBSCRIBE news
        PSUBSCRIBE n*
        PING
        GET none
        aside: PUBLISH news text
        more:
        more:
        PUBSUB CHANNELS
        PUBSUB NUMSUB news
        PUBSUB NUMPAT
        ragged: PUBSUB HELP
        UNSUBSCRIBE news
        PUNSUBSCRIBE
        SSUBSCRIBE shard
        aside: SPUBLISH shard text
        more:
        PUBSUB SHARDCHANNELS
        PUBSUB SHARDNUMSUB shard
        SUNSUBSCRIBE
        RESET
    }
    connections {
        HELLO
        HELLO 3 SETNAME me
        PING
        PING text
        ECHO text
        CLIENT ID
        CLIENT GETNAME
        CLIENT SETNAME {}
        CLIENT GETNAME
        CLIENT SETINFO LIB-NAME tests => +"OK"
        CLIENT LIST
        CLIENT INFO
        CLIENT TRACKING ON OPTIN
        CLIENT CACHING YES
        CLIENT GETREDIR
        CLIENT TRACKINGINFO
        CLIENT TRACKING OFF
        CLIENT NO-EVICT ON
        CLIENT NO-TOUCH ON => +"OK"
        CLIENT KILL ID 999999
        CLIENT UNBLOCK 999999
        CLIENT PAUSE 0
        CLIENT UNPAUSE
        CLIENT REPLY ON
        ragged: CLIENT HELP
        aside: QUIT
        aside: POST
        aside: HOST:
        aside: MONITOR
        error: ASKING
        error: READONLY
        READWRITE => +"OK"
        error: CLUSTER INFO
        CONFIG SET requirepass secret
        AUTH secret
        AUTH default secret
        CONFIG SET requirepass {}
    }
    administration {
        SET k v
        INFO
        TIME
        LOLWUT
        CONFIG GET maxmemory*
        CONFIG GET none
        CONFIG RESETSTAT
        CONFIG REWRITE
        ragged: CONFIG HELP
        COMMAND COUNT
        ragged: COMMAND INFO get none
        COMMAND GETKEYS GET k
        COMMAND GETKEYSANDFLAGS GET k
        COMMAND DOCS get
        COMMAND LIST FILTERBY PATTERN get
        ragged: COMMAND HELP
        CONFIG SET latency-monitor-threshold 1
        DEBUG SLEEP 0.02
        DEBUG OBJECT k
        DEBUG DIGEST
        DEBUG DIGEST-VALUE k
        DEBUG HTSTATS 0
        ragged: DEBUG HELP
        SLOWLOG LEN
        ragged: SLOWLOG GET 1
        SLOWLOG RESET
        ragged: SLOWLOG HELP
        ragged: LATENCY LATEST
        ragged: LATENCY HISTORY command
        LATENCY GRAPH command
        LATENCY DOCTOR
        LATENCY HISTOGRAM none
        LATENCY RESET
        ragged: LATENCY HELP
        HOTKEYS GET => null
        MEMORY USAGE k
        MEMORY USAGE none
        MEMORY STATS
        MEMORY DOCTOR
        MEMORY MALLOC-STATS
        MEMORY PURGE
        ragged: MEMORY HELP
        MODULE LIST
    }
    {persistence and replication} {
        SAVE
        LASTSAVE
        BGSAVE
        BGREWRITEAOF
        ROLE
        WAIT 0 0
        WAITAOF 0 0 0 => ?0 0?
        error: FAILOVER
        REPLCONF listening-port 1
        SLAVEOF NO ONE
        error: SHUTDOWN SOMEHOW
        REPLICAOF 127.0.0.1 <idle-port>
        ROLE
        error: SYNC
        error: PSYNC ? -1
    }
}
