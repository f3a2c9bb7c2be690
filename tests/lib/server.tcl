# Real server processes on loopback. Any word that is not a method goes to the server's own connection: `$server GET key`.

# A port that stays ours until the scope ends, also while nothing listens on it. Ports come in pairs, below the range of
# outgoing connections: listening on the odd one tells other runs that the even one is taken.
proc free_port {} {
    for {set tries 0} {$tries < 1000} {incr tries} {
        set port [expr {10000 + 2 * (([pid] * 7919 + [clock microseconds]) % 5000)}]
        if {[catch {socket -server {} -myaddr 127.0.0.1 [expr {$port + 1}]} claim]} continue
        if {![catch {close [socket -server {} -myaddr 127.0.0.1 $port]}]} {
            defer close $claim
            return $port
        }
        close $claim
    }
    fail "found no free port"
}

# start_server ?-option value ...? ?--flag value ...?; docs/testing.md lists the options.
proc start_server {args} {
    set setup [dict create -binary $::options(server) -config "" -dir "" -env {} -wrap {} -wait 1 -tls $::options(tls)]
    while {[regexp {^-[a-z]} [lindex $args 0]]} {
        set args [lassign $args option value]
        if {![dict exists $setup $option]} {error "start_server has no option $option"}
        dict set setup $option $value
    }
    if {[dict get $setup -tls]} {certificate server} ;# this may skip the test
    set server [Server new $setup $args]
    defer $server finish
    scope::add servers $server
    if {[dict get $setup -wait]} {$server start} else {$server launch}
    return $server
}

proc start_replica {master args} {
    set replica [start_server {*}$args --replicaof 127.0.0.1 [$master port]]
    wait_for_sync $master $replica
    return $replica
}

proc wait_for_sync {master replica} {
    wait_for {[$replica field master_link_status replication] eq "up" &&
        [$replica field slave_repl_offset replication] eq [$master field master_repl_offset replication]}
}

oo::class create Server {
    # `pipe` is empty once the process has been reaped. The log before `inspected` has been searched for crashes.
    variable setup flags home dir port pipe pid status own inspected may_crash suspended

    constructor {options server_flags} {
        lassign [list $options $server_flags [temp_dir] [free_port]] setup flags home port
        lassign {0 0 0} inspected may_crash suspended
        lassign {} pipe own status
        set dir [dict get $setup -dir]
        if {$dir eq ""} {file mkdir [set dir $home/data]}
        if {[dict get $setup -config] ne ""} {write_file [my config_file] [dict get $setup -config]\n}
    }

    method port {} {return $port}
    method pid {} {return $pid}
    method dir {} {return $dir}
    method config_file {} {return $home/redis.conf}
    method connect {} {connect $port 127.0.0.1 [dict get $setup -tls]}
    method running {} {expr {$pipe ne "" && [process::running $pid]}}
    method expect_crash {} {set may_crash 1}

    method signal {name} {
        if {$pipe ne ""} {process::signal $name $pid}
        set suspended [expr {$name eq "STOP"}]
    }

    # Standard output and error of every run so far.
    method log {} {read_file $home/log}

    method wait_log {glob} {
        if {![eventually {[string match *$glob* [my log]]} $::patience_ms]} {fail "the log lacks '$glob':\n[my Tail]"}
    }

    method NewClient {} {Client new [open_socket 127.0.0.1 $port [dict get $setup -tls]]}

    method unknown {args} {
        if {$own eq ""} {set own [my NewClient]}
        $own {*}$args
    }

    # Drops the server's own connection. The next command opens another.
    method reconnect {} {
        if {$own ne ""} {$own destroy}
        set own ""
    }

    # Sends one command on a connection of its own, and returns the reply's text whatever its type.
    method ask {args} {
        set client [my NewClient]
        try {
            $client send {*}$args
            lindex [$client read_tree] 1
        } finally {
            $client destroy
        }
    }

    # A field of INFO, or "" if there is none.
    method field {name {section all}} {
        lindex [regexp -inline -line "^$name:(\[^\r\]*)" [my unknown INFO $section]] 1
    }

    method wait_blocked {count} {wait_for {[my field blocked_clients clients] == $count}}

    # Starts the process without waiting for it. Flags given here stay for later starts.
    method launch {args} {
        if {$pipe ne ""} {my wait_exit}
        lappend flags {*}$args
        set command [list env -C $dir {*}[lmap {name value} [dict get $setup -env] {string cat $name = $value}]]
        lappend command {*}[dict get $setup -wrap] [dict get $setup -binary]
        if {[file exists [my config_file]]} {lappend command [my config_file]}
        set listening [list --port $port]
        if {[dict get $setup -tls]} {set listening [list --port 0 --tls-port $port --tls-replication yes {*}[tls_file_flags]]}
        if {[dict get $setup -tls] && "--cluster-enabled" in $flags} {lappend listening --tls-cluster yes}
        if {$::options(io-threads) ne "" && [dict get $setup -binary] eq $::options(server)} {
            lappend listening --io-threads $::options(io-threads)
        }
        # Blocks of two entries, so that the short streams of most tests have closed ones.
        if {$::options(cold) && [dict get $setup -binary] eq $::options(server) && "--sentinel" ni $flags} {
            lappend command --stream-spill-eagerly yes --stream-node-max-entries 2
        }
        lappend command --bind 127.0.0.1 {*}$listening --dir $dir {*}$flags
        set pipe [open |[list {*}[process::tethered $command] >>& $home/log] w]
        set pid [pid $pipe]
    }

    method start {args} {
        my launch {*}$args
        wait_for {[my Ready]}
    }

    method Ready {} {
        if {![my running]} {fail "the server exited with status [my wait_exit]:\n[my Tail]"}
        expr {![catch {my ask PING} reply] && $reply ne "" && ![string match LOADING* $reply]}
    }

    # Waits for the process to end. Returns its exit status, or a name such as SIGKILL.
    method wait_exit {} {
        if {$pipe eq ""} {return $status}
        wait_for {![my running]}
        if {$may_crash} {process::signal KILL -$pid}
        set status [process::reap $pipe]
        set pipe ""
        my reconnect
        return $status
    }

    # kill -9 of the server and its forked children.
    method kill {} {
        my check_health
        my Kill
    }

    method Kill {} {
        if {$pipe eq ""} return
        process::signal KILL "$pid -$pid"
        my wait_exit
    }

    # SHUTDOWN, with SAVE or NOSAVE if given. A server that does not take it, say for want of a password, gets SIGTERM.
    method stop {args} {
        if {$pipe eq ""} return
        if {[catch {my ask SHUTDOWN {*}$args} refusal] || $refusal ne "" || ![eventually {![my running]} 5000]} {
            my signal TERM
        }
        if {![eventually {![my running]} $::patience_ms]} {
            my Kill
            fail "the server did not stop:\n[my Tail]"
        }
        my check_health
    }

    method restart {args} {
        my stop
        my start {*}$args
    }

    # Fails if the process has died unasked, or if the log has gained a crash report or a sanitizer's.
    method check_health {} {
        set died [expr {$pipe ne "" && ![my running] && [my wait_exit] ne "0"}]
        set news [string range [my log] $inspected end]
        incr inspected [string length $news]
        if {$may_crash} return
        if {[regexp -indices "$::sanitizer_report|BUG REPORT START" $news at]} {
            set from [string last \n $news [lindex $at 0]]
            fail "the server reported a fault:\n[abridge [string range $news $from+1 end] 5000]"
        }
        if {$died} {fail "the server died with status $status:\n[my Tail]"}
    }

    # A clean exit lets LeakSanitizer speak and coverage counters reach the disk.
    method finish {} {
        try {
            if {$suspended} {my signal CONT}
            my stop NOSAVE
            my check_health
        } finally {
            my reconnect
            my destroy
        }
    }

    method Tail {} {join [lrange [split [string trimright [my log]] \n] end-14 end] \n}
}
