# The writes that Redis 5.0 understands, with their options. Later versions accept more, so they cannot stand in for it.

namespace eval vocabulary {
    # After the name, in a regular expression over words: W is any word, N an integer, F a score and ID a stream ID.
    variable grammar {
        {multi exec ping} {}
        {flushall flushdb} {( async)?}
        select { N}
        swapdb { N N}
        replconf { getack \*}
        script {( flush| load W)}
        {persist incr decr lpop rpop echo pfcount} { W}
        {setnx getset append rename renamenx rpoplpush publish} { W W}
        {del unlink pfadd pfmerge} {( W)+}
        {move expire pexpire expireat pexpireat incrby decrby} { W N}
        restore { W N W( replace| absttl| idletime N| freq N)*}

        set { W W( nx| xx| ex N| px N)*}
        {setex psetex setrange lset lrem} { W N W}
        {mset msetnx} {( W W)+}
        {setbit ltrim zremrangebyrank} { W N N}
        bitop { (and|or|xor|not) W( W)+}
        bitfield { W( get W W| set W W N| incrby W W N| overflow (wrap|sat|fail))*}

        {lpush rpush lpushx rpushx sadd srem hdel zrem sunionstore sinterstore sdiffstore} { W( W)+}
        linsert { W (before|after) W W}
        sort { W( by W| limit N N| get W| asc| desc| alpha| store W)*}
        {smove hsetnx zremrangebyscore zremrangebylex} { W W W}
        {hset hmset} { W( W W)+}
        hincrby { W W N}
        zadd { W( nx| xx| ch| incr)*( F W)+}
        zincrby { W F W}
        {zpopmin zpopmax} { W( N)?}
        {zunionstore zinterstore} { W N( W)+}
        geoadd { W( F F W)+}
        georadius { W F F F W( count N| asc| desc| store W| storedist W)*}
        georadiusbymember { W W F W( count N| asc| desc| store W| storedist W)*}

        xadd { W( maxlen( =)? N)? ID( W W)+}
        xtrim { W maxlen( =)? N}
        xdel { W( ID)+}
        xsetid { W ID}
        xack { W W( ID)+}
        xclaim { W W W N( ID)+( time N| retrycount N| force| justid| lastid ID)*}
        xgroup {( create W W (ID|\$)( mkstream)?| setid W W (ID|\$)| destroy W W| delconsumer W W W)}
        xreadgroup { group W W( count N| noack)* streams W ID}
    }

    variable patterns {}
    foreach {names words} $grammar {
        set pattern [string map {W {[^ ]+} N {-?\d+} F {[-+]?(inf|[\d.]+(e[-+]?\d+)?)} ID {\d+(-\d+)?}} $words]
        foreach name $names {dict set patterns $name ^$name$pattern$}
    }
    unset names words pattern name

    proc is_5_0 {command} {
        variable patterns
        set words [lmap word $command {if {[regexp {^[!-~]{1,60}$} $word]} {string tolower $word} {string cat data}}]
        set name [lindex $words 0]
        if {![dict exists $patterns $name] || ![regexp [dict get $patterns $name] [join $words]]} {return 0}
        expr {$name ne "restore" || [string range [lindex $command 3] end-9 end-8] eq "\x09\x00"}
    }

    # Fails unless 5.0 can run them all. Returns the names that occurred.
    proc check {commands where} {
        set depth 0
        set names {}
        foreach command $commands {
            if {![is_5_0 $command]} {fail "$where holds a command that 5.0 lacks: [abridge $command]"}
            set name [string toupper [lindex $command 0]]
            incr depth [expr {($name eq "MULTI") - ($name eq "EXEC")}]
            assert {$depth in {0 1}} "$where nests MULTI and EXEC wrongly"
            dict set names $name 1
        }
        dict keys $names
    }

    # The commands of an AOF without preamble.
    proc read_aof {path} {
        set file [Client new [open $path]]
        set commands {}
        try {
            while 1 {
                set command [$file read]
                if {![string match "frsum1 *" [lindex $command 1]]} {lappend commands $command}
            }
        } trap CLOSED {} {
            return $commands
        } finally {
            $file destroy
        }
    }
}
