# Seeded requests for every command on keys, streams aside, with all the options up to Redis 8.8. One in eight is then
# damaged: a word is dropped, repeated, moved or replaced.

namespace eval later {
    proc one_of {args} {random_choice $args}
    proc maybe {args} {if {rand() < 0.5} {return $args}}
    proc n {low high} {random_int $low $high}
    proc some {most script} {concat {*}[lmap - [lrepeat [n 1 $most] {}] {uplevel 1 "list $script"}]}
    proc counted {words {step 1}} {list [expr {[llength $words] / $step}] {*}$words}
    proc shuffled {args} {concat {*}[lmap pair [lsort -real -index 0 [lmap group $args {list [expr rand()] $group}]] {lindex $pair 1}]}

    proc key {type} {
        if {$type eq "any" || rand() < 0.03} {set type [one_of string number list set zset hash]}
        own $type
    }
    proc own {type} {return $type:[n 1 3]}
    proc keys {type} {counted [some 3 {[key $type]}]}
    proc member {} {one_of [n -3 9] m[n 0 9] m[n 0 9]}
    proc value {} {one_of [member] [member] "" [string repeat [one_of a ab ba] [n 1 50]] [join [some 90 {[one_of a b c]}] ""]}
    proc index {} {n -12 12}
    proc score {} {one_of [n -5 5] [n -5 5] [expr {[n -40 40] / 8.0}] 0.1 [one_of inf -inf 1e300 7]}
    proc bound {} {string cat [maybe (] [score]}
    proc lex {} {one_of - + \[[member] ([member]}
    proc side {} {one_of LEFT right}
    proc limit {} {maybe LIMIT [n 0 3] [n -1 5]}
    proc unit {} {one_of km KM m mi FT}
    proc point {} {list [expr {13 + rand()}] [expr {38 + rand()}]}
    proc shape {} {one_of [list BYRADIUS [n 1 90] [unit]] [list BYBOX [n 1 90] [n 1 90] [unit]]}
    proc origin {} {one_of [list FROMMEMBER [member]] [list FROMLONLAT {*}[point]]}
    proc fields {} {list FIELDS {*}[counted [some 3 {[member]}]]}
    proc combining {count} {
        shuffled [maybe WEIGHTS {*}[lmap - [lrepeat $count {}] {one_of 0 1 2 -0.5}]] [maybe AGGREGATE [one_of SUM MIN MAX COUNT]]
    }
    proc operands {} {
        set keys [some 3 {[key [one_of zset zset set]]}]
        list {*}[counted $keys] {*}[combining [llength $keys]]
    }
    proc condition {} {one_of [list [one_of IFEQ IFNE] [member]] [list [one_of IFDEQ IFDNE] [one_of fb95a7322f5da314 FB95A7322F5DA314 abc]]}
    # A set has no order to keep, and any key but those of `words` may have become one.
    proc sorting {order} {shuffled $order [maybe DESC] [limit] [maybe GET string:* GET #]}
    proc field_step {} {list [one_of u4 i5 u63 i64] [one_of [n 0 90] #[n 0 5]]}

    # Times are past or far off, and those that count from now are far apart, so that no clock decides a reply.
    variable turns 0
    proc seconds {} {
        variable turns
        expr {([incr turns] * 7919 % 100003 + 100) * 1000}
    }
    proc at_seconds {} {one_of 1 {*}[lrepeat 9 [expr {40000000000 + [n 0 3]}]]}
    proc timed {} {
        one_of [list EX [seconds]] [list PX [seconds]000] [list EXAT [at_seconds]] [list PXAT [at_seconds][n 100 999]]
    }
    proc expiring {prefix key} {
        lassign [timed] form time
        list $prefix[dict get {EX EXPIRE PX PEXPIRE EXAT EXPIREAT PXAT PEXPIREAT} $form] $key $time
    }

    # Rows of: weight, the type of key that $k and $other name, and the words.
    variable forms {
        4 string {SET $k [value] {*}[shuffled [one_of {} {} NX XX [condition]] [maybe GET] [one_of {} KEEPTTL [timed]]]}
        1 string {[one_of GET GETDEL DIGEST STRLEN] $k}
        1 string {[one_of APPEND GETSET SETNX] $k [member]}
        1 string {GETEX $k {*}[one_of {} PERSIST [timed]]}
        1 string {DELEX $k {*}[maybe {*}[condition]]}
        1 string {MSETEX {*}[counted [some 3 {[key string] [value]}] 2] {*}[shuffled [maybe [one_of NX XX]] [one_of {} KEEPTTL [timed]]]}
        1 string {MGET $k $other}
        1 string {GETRANGE $k [index] [index]}
        2 string {LCS $k $other {*}[one_of {} LEN [shuffled IDX [maybe WITHMATCHLEN] [maybe MINMATCHLEN [n 0 4]]]]}
        3 number {INCREX $k {*}[shuffled [one_of {} [list BYINT [index]] [list BYFLOAT [one_of 0.5 -0.5 3]]] [maybe SATURATE]\
            [maybe LBOUND [n -9 2]] [maybe UBOUND [n -2 9]] [one_of {} PERSIST [timed] [list {*}[timed] ENX]]]}
        1 number {SET $k [one_of [index] [index] 9223372036854775806 -9223372036854775807]}
        1 number {[one_of INCRBY INCRBYFLOAT] $k [index]}
        2 bits {SETBIT $k [n 0 200] [n 0 1]}
        1 bits {BITCOUNT $k [n -99 99] [n -99 99] {*}[maybe [one_of BIT bit BYTE]]}
        2 bits {BITPOS $k [n 0 1] {*}[one_of {} [index] [list [n -99 99] [n -99 99] {*}[maybe [one_of BIT BYTE]]]]}
        1 bits {BITOP [one_of AND OR XOR DIFF DIFF1 ANDOR ONE] $k {*}[some 3 {[key bits]}]}
        1 bits {BITFIELD $k OVERFLOW [one_of WRAP SAT FAIL] [one_of SET INCRBY] {*}[field_step] [n -300 300]}
        1 bits {BITFIELD_RO $k {*}[some 2 {GET {*}[field_step]}]}
        1 hll {PFADD [own hll] {*}[some 5 {[n 0 99]}]}
        1 hll {PFCOUNT [own hll] {*}[maybe [own hll]]}

        4 list {[one_of LPUSH RPUSH] $k {*}[some 5 {[member]}]}
        3 list {LPOS $k [member] {*}[shuffled [maybe RANK [n -3 3]] [maybe COUNT [n 0 3]] [maybe MAXLEN [n 0 9]]]}
        1 list {[one_of LPOP RPOP] $k {*}[maybe [n 0 4]]}
        1 list {LMOVE $k $other [side] [side]}
        1 list {LMPOP {*}[keys list] [side] {*}[maybe COUNT [n 1 4]]}
        1 list {[one_of LRANGE LTRIM] $k [index] [index]}
        1 list {{*}[one_of [list BLPOP $k $other] [list BRPOPLPUSH $k $other] [list BLMOVE $k $other [side] [side]]] 0.5}
        1 list {BLMPOP 0.5 {*}[keys list] [side] {*}[maybe COUNT [n 1 4]]}
        1 list {SORT_RO [own [one_of list zset]] {*}[sorting ALPHA]}
        1 words {SORT_RO [own words] {*}[sorting {BY nosort}]}

        3 set {SADD $k {*}[some 6 {[member]}]}
        1 set {SMISMEMBER $k {*}[some 3 {[member]}]}
        2 set {SINTERCARD {*}[keys set] {*}[maybe LIMIT [n 0 3]]}
        1 set {[one_of SUNIONSTORE SDIFFSTORE] $k $other [key set]}
        1 set {SREM $k {*}[some 4 {[member]}]}

        5 zset {ZADD $k {*}[shuffled [one_of {} {} NX XX] [one_of {} {} GT LT] [maybe CH]] {*}[some 4 {[score] [member]}]}
        1 zset {ZMSCORE $k {*}[some 3 {[member]}]}
        1 zset {[one_of ZRANK ZREVRANK] $k [member] {*}[maybe WITHSCORE]}
        1 zset {ZRANDMEMBER $k {*}[maybe [n -4 30] {*}[maybe WITHSCORES]]}
        2 zset {ZRANGE $k {*}[one_of [list [index] [index]] [list [bound] [bound] BYSCORE {*}[limit]]] {*}[shuffled [maybe REV] [maybe WITHSCORES]]}
        1 zset {ZRANGESTORE $k $other {*}[one_of [list [index] [index]] [list [bound] [bound] BYSCORE {*}[limit]]] {*}[maybe REV]}
        2 zset {[one_of ZUNION ZINTER] {*}[operands] {*}[maybe WITHSCORES]}
        1 zset {[one_of ZUNIONSTORE ZINTERSTORE] $k {*}[operands]}
        1 zset {{*}[one_of ZDIFF [list ZDIFFSTORE $k]] {*}[keys zset] {*}[maybe WITHSCORES]}
        1 zset {ZINTERCARD {*}[keys zset] {*}[maybe LIMIT [n 0 3]]}
        1 zset {{*}[one_of ZMPOP {BZMPOP 0.5}] {*}[keys zset] [one_of MIN max] {*}[maybe COUNT [n 1 3]]}
        1 zset {[one_of BZPOPMIN BZPOPMAX] $k $other 0.5}
        1 words {ZADD [own words] {*}[some 5 {0 [member]}]}
        1 words {ZRANGE [own words] [lex] [lex] BYLEX {*}[shuffled [maybe REV] [limit]]}
        2 geo {GEOADD [own geo] {*}[maybe [one_of NX XX]] {*}[maybe CH] {*}[some 3 {{*}[point] [member]}]}
        1 geo {GEODIST [own geo] [member] [member] [unit]}
        2 geo {GEOSEARCH [own geo] {*}[shuffled [origin] [shape] [one_of ASC DESC] [maybe COUNT [n 1 3]] [maybe WITHDIST] [maybe WITHHASH]]}
        1 geo {GEOSEARCHSTORE [own geo] [own geo] {*}[shuffled [origin] [shape] [maybe COUNT [n 1 9]]]}

        4 hash {HSET $k {*}[some 4 {[member] [member]}]}
        1 hash {[one_of HGET HDEL HEXISTS] $k [member]}
        1 hash {[one_of HINCRBY HINCRBYFLOAT] $k [member] [index]}
        1 hash {HRANDFIELD $k {*}[maybe [n -4 30] {*}[maybe WITHVALUES]]}
        1 hash {HSCAN $k 0 COUNT 1000 {*}[shuffled [maybe NOVALUES] [maybe MATCH m*]]}
        3 hash {{*}[expiring H $k] {*}[maybe [one_of NX XX GT LT]] {*}[fields]}
        2 hash {[one_of HTTL HPTTL HEXPIRETIME HPEXPIRETIME HPERSIST HGETDEL] $k {*}[fields]}
        1 hash {HGETEX $k {*}[one_of {} PERSIST [timed]] {*}[fields]}
        2 hash {HSETEX $k {*}[shuffled [maybe [one_of FNX FXX]] [one_of {} KEEPTTL [timed]]] FIELDS {*}[counted [some 3 {[member] [member]}] 2]}

        3 any {{*}[expiring "" $k] {*}[maybe [one_of NX XX GT LT]] {*}[one_of {} {} {} XX]}
        2 any {[one_of TTL PTTL EXPIRETIME PEXPIRETIME PERSIST TYPE DEL] $k}
        1 any {COPY $k $other {*}[shuffled [maybe REPLACE] [one_of {} {} {DB 1}]]}
        1 any {[one_of RENAME RENAMENX] $k $other}
        1 any {MOVE $k 1}
        1 any {SCAN 0 COUNT 1000 TYPE [one_of string list SET zset hash other] {*}[maybe MATCH *:1]}
        1 any {FCALL replace 1 $k [member]}
        1 any {{*}[one_of {FCALL_RO kind} {EVAL_RO "return redis.call('TYPE', KEYS[1])"}] 1 $k}
        1 any {SPUBLISH $k [member]}
    }

    variable library {#!lua name=compared
        redis.register_function('replace', function(keys, args) return redis.pcall('SET', keys[1], args[1], 'GET') end)
        redis.register_function{function_name = 'kind', flags = {'no-writes'},
            callback = function(keys) return redis.call('TYPE', keys[1]) end}
    }

    variable choices [concat {*}[lmap {weight type words} $forms {
        lrepeat $weight [list $type [list {k other} "list $words" ::later]]
    }]]

    proc damaged {command} {
        set at [n 1 [expr {[llength $command] - 1}]]
        set odd [one_of "" x -1 0 1.5 nan 9223372036854775807 -9223372036854775808 NX COUNT LIMIT WITHSCORES FIELDS]
        switch [n 1 5] {
            1 {lreplace $command $at $at}
            2 {linsert $command $at {*}[lrange $command $at $at+[n 0 1]]}
            3 {linsert [lreplace $command $at $at] end [lindex $command $at]}
            4 {lreplace $command $at $at $odd}
            5 {linsert $command end $odd}
        }
    }

    # Damage must not give a key a short life or `words` two scores, or make a script or a cursor out of other words.
    proc is_comparable {command} {
        if {[regexp {^(EVAL|FCALL|H?SCAN|PF)} [lindex $command 0]] || [string match "ZADD *words:*" $command]} {return 0}
        expr {![regexp {(^H?P?EXPIRE \S+| [EP]X) \d{1,5}( |$)} $command]}
    }

    # Where the two servers would go on with different data or replies, as docs/later-versions.md lists; and a
    # key named like an option of HSETEX, which Valkey takes for that option.
    proc is_left_out {command} {
        foreach pattern {
            {^SET (?=.* GET).*IFD(EQ|NE) (?!fb95)} {^SET .*IF\w+ .*[NX]X} {^MSETEX .*AT \d{1,4}( |$)} {^HSETEX .* NX}
            {^HSETEX (F?[NX]X|FIELDS) } {^BITFIELD .*SAT SET i\d+ \S+ -9223372036854775808}
            {^B[LRZ].* 9223372036854775807$} {^EXPIRE(AT)? \S+ -9223372036854775808}
        } {
            if {[regexp -nocase $pattern $command]} {return 1}
        }
        return 0
    }

    proc request {} {
        variable choices
        lassign [random_choice $choices] type lambda
        set command [apply $lambda [key $type] [key $type]]
        set odd [if {rand() < 0.125} {damaged $command}]
        if {$odd ne "" && [is_comparable $odd]} {set command $odd}
        if {[is_left_out $command]} {tailcall request}
        return $command
    }

    # Commands that would wait run in a transaction, where they do not.
    proc requests {count} {
        concat {*}[lmap - [lrepeat $count {}] {
            set command [request]
            expr {[regexp {^B[LRZ]} $command] ? [list MULTI $command EXEC] : [list $command]}
        }]
    }

    # Everything in the first two databases. Times are in steps that no clock can blur.
    proc contents {server} {
        set readers {string GET list {LRANGE 0 -1} hash HGETALL set SMEMBERS zset {ZRANGE 0 -1 WITHSCORES}}
        set all {}
        foreach db {1 0} {
            $server SELECT $db
            foreach key [lsort [$server KEYS *]] {
                set type [$server TYPE $key]
                set value [$server {*}[linsert [dict get $readers $type] 1 $key]]
                switch $type {
                    set {set value [lsort $value]}
                    zset {set value [lmap {member score} $value {list $member [expr {double($score) + 0}]}]}
                    hash {
                        set value [lmap {field text} [lsort -stride 2 $value] {
                            list $field $text [time_step [$server HPEXPIRETIME $key FIELDS 1 $field]]
                        }]
                    }
                }
                lappend all [list $db $key $type $value [time_step [$server PEXPIRETIME $key]]]
            }
        }
        return $all
    }

    proc time_step {ms} {expr {$ms < 0 || $ms >= 40000000000000 ? $ms : "later"}}
}
