# Seeded commands on lists, hashes, sets and sorted sets, with some bad arguments and keys of the wrong type.

namespace eval collections {
    variable keys {l0 l1 l2 h0 h1 s0 s1 s2 i0 i1 z0 z1 z2 x0 x1}

    # A word in <> is made by `word`; one that ends in ... is repeated. A key in capitals is never the string.
    # The members of x0 and x1 all have one score.
    variable templates {
        {LPUSH <l> <e>...} {RPUSH <l> <e>...} {RPUSH <l> <e>...} {LPUSHX <l> <e>...} {RPUSHX <l> <e>}
        {LPOP <l>} {RPOP <l>} {LPOP <l> <count>} {RPOP <l> <count>} {LMPOP 2 <l> <l> <end> <many>}
        {RPOPLPUSH <l> <l>} {LMOVE <l> <l> <end> <end>} {LLEN <l>} {LINDEX <l> <n>} {LSET <l> <n> <e>}
        {LINSERT <l> <side> <e> <e>} {LRANGE <l> <n> <n>} {LTRIM <l> <count> -2} {LREM <l> <n> <e>}

        {HSET <h> <pair>...} {HMSET <h> <pair>...} {HSETNX <h> <e> <e>} {HDEL <h> <e>...} {HINCRBY <h> <e> <n>}
        {HINCRBYFLOAT <h> <e> <fraction>} {HGET <h> <e>} {HMGET <h> <e>...} {HEXISTS <h> <e>} {HSTRLEN <h> <e>}
        {HLEN <h>} {HGETALL <h>} {HKEYS <h>} {HVALS <h>}

        {SADD <s> <e>...} {SADD <i> <n>...} {SREM <s> <e>...} {SREM <i> <n>} {SMOVE <s> <s> <e>} {SMOVE <i> <s> <n>}
        {SCARD <s>} {SISMEMBER <s> <e>} {SISMEMBER <i> <n>} {SMEMBERS <s>} {SMEMBERS <i>} {SINTER <s> <i>}
        {SUNION <s> <s>...} {SUNION <i> <s>} {SDIFF <s> <s>...} {SINTERSTORE <S> <s> <s>} {SUNIONSTORE <S> <s> <i>}
        {SDIFFSTORE <I> <i> <s>}

        {ZADD <z> <scored>...} {ZADD <z> <scored>...} {ZADD <z> <flag> <flag> <scored>} {ZADD <z> <flag> <scored>...}
        {ZINCRBY <z> <score> <e>} {ZREM <z> <e>...} {ZCARD <z>} {ZSCORE <z> <e>} {ZRANK <z> <e>} {ZREVRANK <z> <e>}
        {ZRANGE <z> <n> <n> <scores>} {ZREVRANGE <z> <n> <n> <scores>} {ZCOUNT <z> <bound> <bound>}
        {ZRANGEBYSCORE <z> <bound> <bound> <scores> <limit>} {ZREVRANGEBYSCORE <z> <bound> <bound> <limit> <scores>}
        {ZREMRANGEBYRANK <z> <n> <n>} {ZREMRANGEBYSCORE <z> <bound> <bound>} {ZPOPMIN <z>} {ZPOPMAX <z> <count>}
        {ZMPOP 2 <z> <z> <extreme> <many>} {ZUNIONSTORE <Z> 3 <z> <s> <z> <aggregate>} {ZDIFFSTORE <Z> 2 <z> <s>}
        {ZUNIONSTORE <Z> 2 <z> <z> WEIGHTS <score> <score>} {ZINTERSTORE <Z> 2 <z> <z> WEIGHTS 0 <score> <aggregate>}
        {ZRANGESTORE <Z> <z> <n> <n> <rev>} {ZRANGESTORE <Z> <z> <bound> <bound> BYSCORE <rev> <limit>}

        {ZADD <x> <level>...} {ZLEXCOUNT <x> <lex> <lex>} {ZRANGEBYLEX <x> <lex> <lex> <limit>}
        {ZREVRANGEBYLEX <x> <lex> <lex> <limit>} {ZREMRANGEBYLEX <x> <lex> <lex>}
        {ZRANGESTORE <X> <x> <lex> <lex> BYLEX <rev> <limit>}
    }

    proc rarely {odd usual} {if {rand() < 0.04} {random_choice $odd} else {set usual}}
    proc maybe {args} {if {rand() < 0.5} {return $args}}

    # Returns a list of words.
    proc word {kind} {
        switch -- $kind {
            l - s - z {list [rarely {text} $kind[random_int 0 2]]}
            S - Z - I - X {list [string tolower $kind][random_int 0 1]}
            h - i - x {list [rarely {text} $kind[random_int 0 1]]}
            e {
                set odd [list "" 007 -0 4096 -9223372036854775808 9223372036854775808 [string repeat y 300]]
                list [rarely $odd [random_choice {"" m}][random_int -20 40]]
            }
            n {list [rarely {x 70000 -5000000000 9223372036854775807} [random_int -25 25]]}
            count {random_int 1 4}
            fraction {list [rarely {x 1e3} [expr {[random_int -99 99] / 8.0}]]}
            score {list [rarely {inf -inf nan 1e308 3e-320 x} [expr {[random_int 1 60] / [random_choice {1 4.0 -10.0}]}]]}
            bound {list [rarely {-inf +inf (inf ( "" 1e999} [maybe (][lindex [word score] 0]]}
            lex {list [random_choice [list - + {*}[lmap mark {( ( \[ \[} {string cat $mark [lindex [word e] 0]}]]]}
            pair {list {*}[word e] {*}[word e]}
            scored {list {*}[word score] {*}[word e]}
            level {list 0 {*}[word e]}
            end {rarely {up} [random_choice {LEFT right}]}
            side {rarely {beside} [random_choice {BEFORE after}]}
            extreme {rarely {mid} [random_choice {MIN max}]}
            flag {random_choice {NX XX GT LT CH INCR}}
            many {maybe COUNT [random_int 0 4]}
            limit {maybe LIMIT [random_int 0 5] [random_int -1 9]}
            aggregate {maybe AGGREGATE [rarely {AVG} [random_choice {SUM MIN MAX}]]}
            scores {maybe WITHSCORES}
            rev {maybe REV}
        }
    }

    proc fill {template} {
        concat {*}[lmap token $template {
            if {![regexp {^<(\w+)>(\.\.\.)?$} $token - kind repeated]} {
                list $token
            } else {
                concat {*}[lmap - [lrepeat [expr {$repeated eq "" ? 1 : [random_int 1 12]}] {}] {word $kind}]
            }
        }]
    }

    proc commands {count {more_templates {}}} {
        set templates [concat $::collections::templates $more_templates]
        list {SET text v} {*}[lmap - [lrepeat $count {}] {fill [random_choice $templates]}]
    }

    # A reply with whatever has no defined order sorted.
    proc in_order {command reply} {
        if {[string match {-[A-Z]*} $reply]} {return $reply}
        switch -- [lindex $command 0] {
            HGETALL {lsort -stride 2 $reply}
            HKEYS - HVALS - SMEMBERS - SINTER - SUNION - SDIFF {lsort $reply}
            default {return $reply}
        }
    }

    proc contents {server} {
        set readers {none EXISTS string GET list {LRANGE 0 -1} hash HGETALL set SMEMBERS zset {ZRANGE 0 -1 WITHSCORES}}
        lmap key $::collections::keys {
            set command [linsert [dict get $readers [$server TYPE $key]] 1 $key]
            list $key [in_order $command [$server {*}$command]]
        }
    }

    # Runs the commands on both servers; replies and contents must agree once they have passed through `filter`.
    proc compare {reference server commands {filter {string cat}}} {
        foreach command $commands want [$reference pipeline $commands] got [$server pipeline $commands] {
            assert_equal [{*}$filter [in_order $command $want]] [{*}$filter [in_order $command $got]] $command
        }
        foreach want [contents $reference] got [contents $server] {assert_equal [{*}$filter $want] [{*}$filter $got]}
    }

    # Settings under which small values use the layouts of big ones.
    variable tiny_limits {
        --list-max-ziplist-size 3 --hash-max-ziplist-entries 4 --set-max-intset-entries 4 --zset-max-ziplist-entries 4
    }
}

proc numbers {from to {prefix ""}} {
    for {set items {}} {$from <= $to} {incr from} {lappend items $prefix$from}
    return $items
}

# Each item twice: scores and members, or fields and values.
proc doubled {items} {concat {*}[lmap item $items {list $item $item}]}
