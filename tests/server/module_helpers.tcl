# The modules of tests/modules, and the tests that Redis 6.2 passes too. They start their servers with `start_with`.

set module_dir [temp_dir]
foreach source [glob $::root/tests/modules/*.c] {
    exec cc -shared -fPIC -pthread -I $::root/src -o $module_dir/[file rootname [file tail $source]].so $source
}

proc loading {args} {concat {*}[lmap name $args {list --loadmodule $::module_dir/$name.so}]}

proc shared_module_tests {} {
    group {
        set ::s [start_with {*}[loading values kind later]]
        foreach {request want} {
            v.memory {0 copy 1 1 8 1 1}
            {v.strings first} {0 a-123456789 -5 1 0 -5 1 none -5}
            {v.strings second} {0 a-123456789 -5 1 0 -5 1 first -5}
            v.strings {0 a-123456789 -5 1 0 -5 1 second -5}
            {v.callreplies r} {2 3 3 3 42 3 1 1 WRONGTYPE :3 4 -1}
            {v.string s} {1 0 1 0 0 0 4 1 1 1 0}
            {v.list l} {c 2}
            {v.hash h} {1 0 1 h none 1 1 0 0 0}
            {v.zset z} {b=1 c=1 | b=1 a=1 | a=1 c=1 | b=3 | 4 16 8 3 1 1}
            v.dict {1 1 0 new new 1 1 26 bb c 0 1 a none 1 z none}
            v.symbol 7
            l.shared 42
            l.cluster {0 0 0 0 1}
        } {
            test "a module's $request" [list assert_equal $want [$::s {*}$request]]
        }
        test "what a module writes is what clients read" {
            assert_equal [list "bell\0\0" {a b} {c 1 b 3} 0] [$::s pipeline {{GET s} {LRANGE l 0 -1} {ZRANGE z 0 -1 WITHSCORES} {EXISTS h}}]
        }
        test "a module's replies" {
            assert_equal {[[0 1 2 3 4 5 6 7 8 9 10] +"fine" -"OWN error" "c" "v.REPLIES" nil "1.5"]} [$::s typed v.REPLIES]
            assert_error "ERR wrong number of arguments for 'v.replies' command" {$::s v.replies x}
            assert_equal {[nil "bell\u0000\u0000"]} [$::s typed v.call v MGET none s]
            foreach request {{v.call v nonsense} {v.call v GET}} {assert_error "CALL failed" {$::s {*}$request}}
        }
        test "a module's commands have their flags and keys" {
            assert_match {{v.string -1 {write denyoom} 1 1 1*}} [$::s COMMAND INFO V.STRING]
            assert_equal {k1 k2} [$::s COMMAND GETKEYS v.keys a k1 b k2]
            assert_error "*not allowed from script*" {$::s EVAL {return redis.call('v.dict')} 0}
        }
        test "a module sees its caller" {
            set c [$::s connect]
            catch {$c SET later option KEEPTTL}
            assert_equal [list 0 [$c CLIENT ID] 4 0] [$c v.about 2]
            assert_match {{2 * 6}} [lindex [$c pipeline {MULTI v.about EXEC}] end]
            assert_match {2 * 5 1} [$c EVAL {return redis.call('v.about', 99)} 0]
        }
        test "a module's write trips WATCH and serves a blocked pop" {
            lassign [list [$::s connect] [$::s connect]] watcher popper
            $watcher WATCH jobs
            $popper send BLPOP jobs 0
            $::s wait_blocked 1
            $::s v.list jobs
            assert_equal {{jobs a} {OK nil}} [list [$popper read] [$watcher pipeline {MULTI EXEC}]]
            $::s DEL jobs
        }
        test "a blocked client is released, times out, or leaves" {
            set c [$::s connect]
            $c send l.wait 0
            $::s wait_blocked 1
            $::s l.release data
            assert_equal {{0 data} {reply:11 freed:0}} [list [$c read] [$::s l.story]]
            assert_equal 1 [$c l.wait 1]
            $::s l.release late
            wait_for {[$::s l.story] eq "freed:1"}
            $c send l.wait 0
            $::s wait_blocked 1
            $c close
            wait_for {[$::s l.story] eq "left:1"}
            $::s l.release
            assert_match "*-ERR Blocking module command called from transaction*" [$::s pipeline {MULTI {l.wait 0} EXEC}]
            $::s l.release
        }
        test "a filter changes requests from clients, transactions and scripts" {
            assert_equal 1 [$::s l.filter]
            assert_equal {a! OK QUEUED b! c!} [$::s pipeline {{SHOUT x a} MULTI {SHOUT x b} EXEC {EVAL {return redis.call('SHOUT', 'x', 'c')} 0}}]
            $::s l.filter
            assert_error "ERR unknown command*" {$::s SHOUT x a}
        }
        test "a module's value is a key like any other" {
            $::s k.set m 7
            assert_equal {probetype raw} [list [$::s TYPE m] [$::s OBJECT ENCODING m]]
            assert_error WRONGTYPE* {$::s GET m}
            assert_equal 0781a6ba1b7adca9780502070281fffffffffffffffe0502616204000000000000f83f030000c03f0009004abfb4a4b533ff83 [binary encode hex [$::s DUMP m]]
            assert_equal {OK OK 7 {2 0}} [$::s pipeline [list [list RESTORE n 0 [$::s DUMP m]] {RENAME n o} {k.get o} k.counts]]
            assert_equal 0042b5160527af94067831c73b88425639de42bf [$::s DEBUG DIGEST-VALUE m]
            $::s k.set m 100000
            assert_range 100000 100200 [$::s MEMORY USAGE m]
            $::s DEBUG RELOAD
            assert_equal {100000 {2 12} OK {0 12}} [$::s pipeline {{k.get m} k.counts FLUSHALL k.counts}]
        }
        test "modules that others depend on, or that have types, stay loaded" {
            assert_error "*exports APIs used by other modules*" {$::s MODULE UNLOAD values}
            assert_error "*data types, can't unload" {$::s MODULE UNLOAD kind}
            assert_match {OK OK {-ERR unknown command*}} [$::s pipeline {{MODULE UNLOAD laterwork} {MODULE UNLOAD values} v.symbol}]
            assert_error "ERR Error loading the extension*" {$::s MODULE LOAD $::module_dir/values.so fail}
            assert_equal {{name kind ver 1}} [$::s MODULE LIST]
            assert_equal {OK 7} [$::s pipeline [list [list MODULE LOAD $::module_dir/values.so] v.symbol]]
        }
    }

    test "a module hears of events once the value is freed, and may write" {
        set s [start_with {*}[loading kind]]
        $s k.listen
        $s pipeline {{k.set m 1} {DEL m} {SET t v PX 1}}
        wait_for {[$s LLEN events] == 5}
        assert_equal {k.set:m:1 del:m:0 set:t:0 expire:t:0 expired:t:0} [$s LRANGE events 0 -1]
        $s pipeline {{k.set a 1} {k.set b 1} {DEL a b}}
        assert_equal {del:a:1 del:b:0} [$s LRANGE events -2 -1]
    }

    test "a string's own bytes end with a zero, and timers of one period fire in their order" {
        set s [start_with {*}[loading habits]]
        for {set len 40} {$len > 0} {incr len -1} {
            assert_equal "OK $len" [$s pipeline [list [list SET k [string repeat x $len]] {h.strlen k}]]
        }
        $s h.timers
        wait_for {[$s STRLEN order] == 10}
        assert_equal 0123456789 [$s GET order]
    }

    test "what commands, threads and timers replicate reaches the replica and the log" {
        set master [start_with {*}[loading values kind later] --appendonly yes --aof-use-rdb-preamble no]
        set replica [start_with {*}[loading values kind later] --replicaof 127.0.0.1 [$master port]]
        wait_for_sync $master $replica
        $master pipeline {v.replicate {v.string s} {v.list unsent} {k.set m 5}}
        set workers [lmap n {1 2 3} {$master connect}]
        foreach c $workers {$c send l.count}
        foreach c $workers {assert_error "DONE in a thread" {$c read}}
        set before [$master field used_memory]
        assert_equal {0 {jobs unasked}} [$master pipeline {l.push {BLPOP jobs 0}}]
        assert {[$master field used_memory] > $before + 7000000}
        assert_equal {1 never 1} [$master l.timers]
        wait_for {[$replica LRANGE fired 0 -1] eq {first second}}
        set probes {{MGET first second n only-logged} {STRLEN s} {k.get m} {EXISTS unsent jobs}}
        assert_equal {{1 1 300 nil} 6 5 0} [$replica pipeline $probes]
        $master restart
        assert_equal {{1 1 300 1} 6 5 0} [$master pipeline $probes]
        $master BGREWRITEAOF
        wait_for {[$master field aof_rewrite_in_progress] == 0 && [$master field aof_rewrite_scheduled] == 0}
        $master restart
        assert_equal 5 [$master k.get m]
    }

    test "modules see the cluster, and send each other messages" {
        set nodes [lmap n {1 2} {start_with {*}[loading values later] --cluster-enabled yes --cluster-require-full-coverage no}]
        lassign $nodes first second
        $first CLUSTER ADDSLOTS [$first CLUSTER KEYSLOT k]
        $first CLUSTER MEET 127.0.0.1 [$second port]
        foreach node $nodes {wait_for {[regexp -all {master - \d+ \d+ \d+ connected} [$node CLUSTER NODES]] == 2}}
        assert_equal [list 2 2 [$first port] 3 0] [$first l.cluster]
        wait_for {[$second l.story] eq "[$first CLUSTER MYID] 3 hi 0"}
        wait_for {[catch {$second v.list k} error] && [string match MOVED* $error]}
        assert_error "CALL elsewhere" {$second v.call v GET k}
        $second l.cluster 4
        assert_equal {c 2} [$second v.list k]
    }
}
