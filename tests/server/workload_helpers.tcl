# A seeded workload of random writes over every type. Keys are few and values small, so that commands collide.

namespace eval workload {
    variable known_ids {} ;# stream key -> the IDs lately added to it
    variable next_ms 1
    variable payloads {}  ;# {key payload} pairs from DUMP

    # Expiries are either so short that `settle` outwaits them, or longer than any run.
    variable short_ttl_ms 15

    proc maybe {percent args} {if {rand() * 100 < $percent} {return $args}}
    proc one_of {args} {random_choice $args}
    proc some {most script} {concat {*}[lmap - [lrepeat [random_int 1 $most] {}] {uplevel 1 "list $script"}]}
    proc n {low high} {random_int $low $high}

    proc any_type {} {one_of string number bits hll list set zset geo hash stream stream}
    proc key {type} {
        if {rand() < 0.02} {set type [any_type]}
        return $type:[n 1 3]
    }
    proc member {} {expr {rand() < 0.5 ? [n 0 12] : "m[n 0 12]"}}
    proc value {} {
        switch [n 0 11] {
            0 {return ""}
            1 {random_bytes [n 1 12]}
            2 {string repeat [one_of a bc] [n 30 200]}
            3 {one_of 007 -0 9223372036854775807 -32769 1.5}
            default member
        }
    }
    proc score {} {one_of [n -5 5] [n -5 5] [expr {rand() * 10}] 0.1 1e100 inf -inf}
    proc ttl_ms {} {
        variable short_ttl_ms
        expr {rand() < 0.3 ? [n 1 $short_ttl_ms] : [n 7200000 9000000]}
    }
    proc ttl_s {} {n 7200 9000}
    proc at_ms {} {expr {rand() < 0.1 ? 1 : [clock milliseconds] + [ttl_ms]}}
    proc at_s {} {expr {rand() < 0.1 ? 1 : [clock seconds] + [ttl_s]}}
    proc expiry {} {one_of [list EX [ttl_s]] [list PX [ttl_ms]] [list EXAT [at_s]] [list PXAT [at_ms]]}
    proc side {} {one_of LEFT RIGHT}
    proc db {} {one_of 0 0 0 0 0 9}
    proc counted {words} {list [llength $words] {*}$words}

    proc group {} {one_of g g g h}
    proc consumer {} {one_of ann ann bob bob cy cy "d d" ""}
    proc edge_id {} {
        set most 18446744073709551615
        one_of 0-0 0-1 0-$most 7-$most $most-0 $most-18446744073709551614 $most-$most
    }
    proc edge_number {} {one_of -1 0 255 256 65536 4294967296 9223372036854775807}
    proc id {key} {
        variable known_ids
        if {rand() < 0.005} {return [edge_id]}
        if {![dict exists $known_ids $key] || rand() < 0.03} {return [n 0 50]-[n 0 1]}
        random_choice [dict get $known_ids $key]
    }
    proc ids {key} {some 4 {[id $key]}}
    # One stream in three takes its IDs from the clock.
    proc new_id {key} {
        variable next_ms
        if {$key eq "stream:3"} {return *}
        if {$key eq "stream:2" && rand() < 0.005} {return [edge_id]}
        one_of [incr next_ms] $next_ms-* $next_ms-[n 1 9]
    }
    proc fields {} {
        list {*}[expr {rand() < 0.7 ? [list f [value]] : [some 3 {[member] [value]}]}] \
            {*}[maybe 60 key [n 1 3]] {*}[maybe 20 due [one_of 0 5ms 9000000000000]]
    }
    proc references {} {maybe 50 [one_of KEEPREF DELREF ACKED]}
    proc trim {key} {
        set approximate [maybe 40 ~]
        set bound [one_of [list MAXLEN {*}$approximate [n 0 30]] [list MINID {*}$approximate [id $key]]]
        list {*}$bound {*}[if {$approximate ne ""} {maybe 30 LIMIT [n 0 8]}] {*}[references]
    }
    proc claim_options {key} {
        concat [one_of {} {} [list IDLE [n 0 100000]] [list TIME [n 0 [clock milliseconds]]]] \
            [maybe 8 [one_of IDLE TIME RETRYCOUNT] [edge_number]] \
            [maybe 20 RETRYCOUNT [n 0 9]] [maybe 30 FORCE] [maybe 30 JUSTID] [maybe 10 LASTID [id $key]]
    }
    proc restore {} {
        variable payloads
        if {![llength $payloads]} {return [list DUMP [key stream]]}
        lassign [random_choice $payloads] key payload
        list RESTORE $key {*}[one_of [list 0 $payload] [list [ttl_ms] $payload] [list [at_ms] $payload ABSTTL]] \
            {*}[maybe 80 REPLACE]
    }

    # Rows of: weight, the type of key that $k and $other name, and the words of a command.
    variable forms {
        3 string {SET $k [value] {*}[maybe 30 [one_of NX XX]] {*}[one_of {} {} KEEPTTL [expiry]]}
        1 string {SET $k [value] GET}
        1 string {[one_of SETNX GETSET APPEND] $k [value]}
        1 string {SETEX $k [ttl_s] [value]}
        1 string {PSETEX $k [ttl_ms] [value]}
        1 string {[one_of MSET MSETNX] $k [value] $other [value]}
        1 string {SETRANGE $k [n 0 40] [value]}
        1 string {GETDEL $k}
        1 string {SET $k [value] [one_of IFEQ IFNE] [member] {*}[one_of {} KEEPTTL [expiry]]}
        1 string {{*}[one_of [list DELEX $k IFNE] [list DELIFEQ $k]] [member]}
        1 string {MSETEX 2 $k [value] $other [value] {*}[maybe 30 [one_of NX XX]] {*}[one_of {} KEEPTTL [expiry]]}
        1 string {GETEX $k {*}[one_of PERSIST [expiry]]}
        1 number {[one_of INCR DECR] $k}
        1 number {[one_of INCRBY DECRBY] $k [n -9 9]}
        1 number {INCRBYFLOAT $k [one_of 0.1 -0.1 3 1e3]}
        2 number {INCREX $k {*}[one_of {} {BYINT -4} {BYFLOAT 0.1}] {*}[maybe 50 LBOUND -5 UBOUND 5] {*}[maybe 50 SATURATE]\
            {*}[one_of {} PERSIST [expiry] [list {*}[expiry] ENX]]}
        1 bits {SETBIT $k [n 0 300] [n 0 1]}
        1 bits {BITOP [one_of AND OR XOR DIFF DIFF1 ANDOR ONE] $k $other [key bits]}
        1 bits {BITFIELD $k OVERFLOW [one_of WRAP SAT FAIL] [one_of SET INCRBY] [one_of i5 u8] [n 0 400] [n -300 300]}
        1 bits {BITFIELD $k INCRBY i64 [n 0 9] 9223372036854775807 SET u4 [n 0 90] 5}
        1 hll {PFADD $k {*}[some 20 {[n 0 9999]}]}
        1 hll {PFCOUNT $k {*}[maybe 30 $other]}
        1 hll {PFMERGE $k $other}

        4 list {[one_of LPUSH RPUSH RPUSH LPUSHX RPUSHX] $k {*}[some 5 {[value]}]}
        1 list {[one_of LPOP RPOP] $k {*}[maybe 50 [n 0 4]]}
        1 list {RPOPLPUSH $k $other}
        1 list {LMOVE $k $other [side] [side]}
        1 list {LMPOP 2 $k $other [side] {*}[maybe 50 COUNT [n 1 4]]}
        1 list {LINSERT $k [one_of BEFORE AFTER] [member] [value]}
        1 list {LSET $k [n -3 3] [value]}
        1 list {LREM $k [n -2 2] [member]}
        1 list {LTRIM $k [n 0 2] [n -3 20]}
        1 list {SORT [key [one_of list set zset]] {*}[one_of ALPHA {BY nosort} {ALPHA DESC LIMIT 1 4}] STORE $k}
        1 list {SORT [key set] BY [one_of missing:* number:*] {*}[maybe 30 ALPHA] {*}[maybe 30 GET string:*] STORE $k}

        3 set {SADD $k {*}[some 8 {[member]}]}
        1 set {SREM $k {*}[some 3 {[member]}]}
        1 set {SPOP $k {*}[maybe 60 [n 0 8]]}
        1 set {SMOVE $k $other [member]}
        1 set {[one_of SUNIONSTORE SINTERSTORE SDIFFSTORE] $k $other [key set]}

        3 hash {[one_of HSET HMSET] $k {*}[some 4 {[member] [value]}]}
        1 hash {HSETNX $k [member] [value]}
        1 hash {HDEL $k {*}[some 3 {[member]}]}
        1 hash {HGETDEL $k FIELDS 2 [member] [member]}
        2 hash {HSETEX $k {*}[maybe 30 [one_of FNX FXX]] {*}[one_of {} KEEPTTL [expiry] [expiry]]\
            FIELDS 2 [member] [value] [member] [value]}
        3 hash {{*}[one_of [list HEXPIRE $k [ttl_s]] [list HPEXPIRE $k [ttl_ms]] [list HEXPIREAT $k [at_s]]\
            [list HPEXPIREAT $k [at_ms]]] {*}[maybe 30 [one_of NX XX GT LT]] FIELDS {*}[counted [some 8 {[member]}]]}
        1 hash {HPERSIST $k FIELDS {*}[counted [some 6 {[member]}]]}
        1 hash {HGETEX $k {*}[one_of PERSIST [expiry]] FIELDS {*}[counted [some 6 {[member]}]]}
        1 hash {HINCRBY $k [member] [n -5 5]}
        1 hash {HINCRBYFLOAT $k [member] [one_of 0.1 -2.5]}

        4 zset {ZADD $k {*}[one_of {} {} NX XX GT LT {XX GT}] {*}[maybe 30 CH] {*}[some 5 {[score] [member]}]}
        1 zset {ZADD $k {*}[maybe 50 [one_of GT LT]] INCR [score] [member]}
        1 zset {ZINCRBY $k [score] [member]}
        1 zset {ZREM $k {*}[some 3 {[member]}]}
        1 zset {[one_of ZREMRANGEBYRANK ZREMRANGEBYSCORE] $k [n -2 2] [n -2 2]}
        1 zset {[one_of ZPOPMIN ZPOPMAX] $k {*}[maybe 50 [n 1 3]]}
        1 zset {ZMPOP 2 $k $other [one_of MIN MAX] {*}[maybe 50 COUNT [n 1 3]]}
        1 zset {[one_of ZUNIONSTORE ZINTERSTORE] $k 2 $other [key [one_of zset set]] {*}[maybe 50 WEIGHTS 0.1 3]}
        1 zset {[one_of ZUNIONSTORE ZINTERSTORE] $k 2 $other [key zset] AGGREGATE COUNT}
        1 zset {ZDIFFSTORE $k 2 $other [key zset]}
        1 zset {ZRANGESTORE $k $other {*}[one_of {0 -2} {1 4 REV} {-inf 3 BYSCORE LIMIT 1 5}]}
        1 words {ZADD $k {*}[some 5 {0 [member]}]}
        1 words {ZREMRANGEBYLEX $k \[[member] ([member]}
        1 geo {GEOADD $k {*}[some 3 {[expr {13 + rand()}] [expr {38 + rand()}] [member]}]}
        1 geo {GEORADIUS $k 13.5 38.5 [n 10 80] km {*}[maybe 30 COUNT 2] [one_of STORE STOREDIST] [key zset]}
        1 geo {GEOSEARCHSTORE [key zset] $k BYPOLYGON 3 13 38 14 38 13.5 39 {*}[maybe 50 STOREDIST]}
        1 geo {GEORADIUSBYMEMBER $k [member] 50 km STORE $other}

        1 any {[one_of DEL UNLINK] $k}
        1 any {[one_of RENAME RENAMENX] $k $other}
        1 any {COPY $k $other {*}[maybe 30 DB [db]] {*}[maybe 60 REPLACE]}
        1 any {MOVE $k [db]}
        3 any {{*}[one_of [list EXPIRE $k [ttl_s]] [list PEXPIRE $k [ttl_ms]] [list EXPIREAT $k [at_s]]\
            [list PEXPIREAT $k [at_ms]]] {*}[maybe 30 [one_of NX XX GT LT]]}
        1 any {PERSIST $k}
        1 any {DUMP $k}
        1 any {{*}[restore]}
        1 any {PUBLISH news [value]}

        22 stream {XADD $k {*}[maybe 5 NOMKSTREAM] {*}[maybe 20 {*}[trim $k]] [new_id $k] {*}[fields]}
        3 stream {XADD stream:3 {*}[one_of [list IDMP p[n 1 2] [n 1 9]] {IDMPAUTO p1}] {*}[maybe 20 MAXLEN 20] * f [n 1 5]}
        1 stream {XCFGSET stream:3 {*}[one_of [list IDMP-MAXSIZE [n 1 6]] [list IDMP-DURATION [ttl_s]]]}
        2 stream {XTRIM $k {*}[trim $k]}
        2 stream {XDEL $k {*}[ids $k]}
        2 stream {XDELEX $k {*}[references] IDS {*}[counted [ids $k]]}
        1 stream {XSETID $k [id $k] {*}[maybe 30 ENTRIESADDED [n 20 900]] {*}[maybe 30 MAXDELETEDID [id $k]]}
        5 stream {XGROUP CREATE $k [group] [one_of 0 0 $ [id $k]] {*}[maybe 60 MKSTREAM] {*}[maybe 20 ENTRIESREAD [n 0 9]]}
        1 stream {XGROUP SETID $k [group] [one_of 0 $ [id $k]] {*}[maybe 20 ENTRIESREAD [n 0 9]]}
        1 stream {XGROUP DESTROY $k h}
        2 stream {XGROUP [one_of CREATECONSUMER DELCONSUMER] $k [group] [consumer]}
        10 stream {XREADGROUP GROUP [group] [consumer] {*}[maybe 80 COUNT [n 1 4]] {*}[maybe 10 NOACK]\
            {*}[maybe 20 CLAIM [one_of 0 2 50000]] STREAMS {*}[one_of [list $k >] [list $k >] [list $k $other > >]]}
        4 stream {XREADGROUP GROUP [group] [consumer] {*}[maybe 50 COUNT [n 1 4]] STREAMS $k [one_of 0 0 [id $k]]}
        3 stream {XACK $k [group] {*}[ids $k]}
        2 stream {XACKDEL $k [group] {*}[references] IDS {*}[counted [ids $k]]}
        3 stream {XNACK $k [group] [one_of SILENT FAIL FATAL] IDS {*}[counted [ids $k]]\
            {*}[maybe 20 RETRYCOUNT [n 0 9]] {*}[maybe 20 FORCE]}
        1 stream {XNACK $k [group] FAIL IDS {*}[counted [ids $k]] DELAY [one_of 0 3 9000000]}
        1 stream {XREQUEUE $k[one_of :dead :poison] - + {*}[maybe 50 COUNT 2]}
        4 stream {XCLAIM $k [group] [consumer] [one_of 0 0 2] {*}[ids $k] {*}[claim_options $k]}
        3 stream {XAUTOCLAIM $k [group] [consumer] [one_of 0 2] [one_of 0 [id $k]] COUNT [n 1 4] {*}[maybe 30 JUSTID]}
    }

    variable blocking_forms {
        2 list {[one_of BLPOP BRPOP] $k $other 0}
        1 list {BRPOPLPUSH $k $other 0}
        1 list {BLMOVE $k $other [side] [side] 0}
        1 list {BLMPOP 0 2 $k $other [side] COUNT [n 1 3]}
        1 zset {[one_of BZPOPMIN BZPOPMAX] $k $other 0}
        1 zset {BZMPOP 0 2 $k $other [one_of MIN MAX] COUNT [n 1 3]}
        6 stream {XREADGROUP GROUP [group] [consumer] BLOCK 0 {*}[maybe 50 COUNT 2] {*}[maybe 10 NOACK]\
            {*}[maybe 30 CLAIM 5] STREAMS {*}[one_of [list $k >] [list $k $other > >]]}
    }

    # Each form becomes a lambda, repeated by its weight.
    proc compile {rows} {
        concat {*}[lmap {weight type words} $rows {
            lrepeat $weight [list $type [list {k other} "list $words" ::workload]]
        }]
    }
    variable commands [compile $forms]
    variable blocking_commands [compile $blocking_forms]

    proc draw {choices} {
        lassign [random_choice $choices] type lambda
        if {$type eq "any"} {set type [any_type]}
        apply $lambda [key $type] [key $type]
    }

    # Runs the commands in ARGV, each preceded by its word count. With a key, it fails at the end.
    variable script {
        local at = 1
        while at <= #ARGV do
            redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
            at = at + ARGV[at] + 1
        end
        if KEYS[1] then error("halfway") end
    }

    # A few commands that belong together.
    proc step {} {
        variable commands
        variable blocking_commands
        variable script
        set roll [n 1 1000]
        if {$roll <= 40} {return [list MULTI {*}[some 5 {[draw $commands]}] {*}[maybe 20 [draw $blocking_commands]] EXEC]}
        if {$roll <= 80} {return [list [list EVAL $script {*}[one_of 0 0 {1 fail}] {*}[some 4 {{*}[counted [draw $commands]]}]]]}
        if {$roll <= 85} {return [list MULTI [draw $commands] {SELECT 9} [draw $commands] {SELECT 0} [draw $commands] EXEC]}
        if {$roll <= 110} {return [list {SELECT 9} {*}[some 4 {[draw $commands]}] {SELECT 0}]}
        if {$roll <= 111} {return [one_of {{SWAPDB 0 9}} {{SWAPDB 0 9}} {{SELECT 9} FLUSHDB {SELECT 0}} {{FLUSHALL ASYNC}}]}
        list [draw $commands]
    }

    proc learn {command reply} {
        variable known_ids
        variable payloads
        if {[regexp {^-(ERR (syntax|unknown|Unknown|wrong number)|EXECABORT)} $reply]} {
            fail "the workload sent a command that the server does not take: [abridge $command]\n$reply"
        }
        lassign $command name key
        if {$name eq "XADD" && [regexp {^\d+-\d+$} $reply]} {
            dict lappend known_ids $key $reply
            dict set known_ids $key [lrange [dict get $known_ids $key] end-15 end]
        } elseif {$name eq "DUMP" && $reply ni {nil QUEUED}} {
            set payloads [lrange [lappend payloads [list $key $reply]] end-7 end]
        }
    }

    proc reset {} {
        variable known_ids {}
        variable next_ms 1
        variable payloads {}
    }

    # Leaves a client blocked, unless it is served at once. The PING shows that the server has read the request.
    proc start_waiter {server} {
        variable blocking_commands
        set waiter [$server connect]
        $waiter write [encode_command PING][encode_command {*}[draw $blocking_commands]]
        $waiter read
        return $waiter
    }

    # Sends `batches` pipelines, with blocked clients coming and going. It runs `between` in the caller after each, and
    # leaves out the commands that match `unwanted`. When it returns, the data is at rest.
    proc run {server batches {between {}} {unwanted {^$}}} {
        set waiters {}
        for {set batch 0} {$batch < $batches} {incr batch} {
            lappend waiters [start_waiter $server]
            if {[llength $waiters] > 4} {
                set waiters [lassign $waiters oldest]
                $oldest close
            }
            set commands {}
            for {set i 0} {$i < 15} {incr i} {
                set step [step]
                if {![regexp $unwanted $step]} {lappend commands {*}$step}
            }
            foreach command $commands reply [$server pipeline $commands] {learn $command $reply}
            uplevel 1 $between
        }
        foreach waiter $waiters {$waiter close}
        settle $server
    }

    proc fields_are_settled {server} {
        foreach key [$server KEYS *] {
            if {[$server TYPE $key] eq "hash" && [$server HLEN $key] != [llength [$server HKEYS $key]]} {return 0}
        }
        return 1
    }

    proc settle {server} {
        variable short_ttl_ms
        $server wait_blocked 0
        sleep [expr {$short_ttl_ms + 2}]
        foreach db {9 0} {
            $server SELECT $db
            wait_for {[llength [$server KEYS *]] == [$server DBSIZE] && [fields_are_settled $server]}
        }
    }

    # Rules that act often within a short run.
    proc enable_policies {server} {
        $server CONFIG SET stream-policy [join [list \
            "stream:1 trim-unacked no refuse-above [n 20 60] [maybe 50 due-field due]" \
            "stream:2 max-bytes [n 300 2000] [maybe 50 trim-unacked no]" \
            "stream:3 max-age [n 20 200]ms due-field due [maybe 50 trim-unacked yes]"] ";"]
        $server CONFIG SET stream-group-policy [join [list \
            "stream:? g redeliver-after [n 1 20]ms max-deliveries [n 2 4] consumer-ttl [n 10 100]ms\
                [maybe 80 order-by key] [maybe 50 retry-after [n 1 9]ms] [maybe 50 redeliver-on-close 2ms]" \
            "stream:? h max-deliveries [n 1 3] dead-letter :poison [maybe 50 order-by f] [maybe 50 max-pending 4]"] ";"]
    }

    # Leaves only the rules that do not act by the clock.
    proc calm_policies {server} {
        $server CONFIG SET stream-policy "stream:3 due-field due"
        $server CONFIG SET stream-group-policy "stream:? g order-by key"
        settle $server
    }

    proc disable_policies {server} {
        $server CONFIG SET stream-policy ""
        $server CONFIG SET stream-group-policy ""
        settle $server
    }
}
