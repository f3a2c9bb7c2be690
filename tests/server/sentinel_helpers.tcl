# Sentinels and the servers that they watch. The master's name is always `jobs`.

# start_sentinel LINES ?-option value ...? ?--flag value ...?; each line is given without its first word, `sentinel`.
proc start_sentinel {lines args} {
    set text [regsub -all -line {^[ \t]*(?=\S)} $lines {sentinel }]
    start_server -config "# A Sentinel\n$text" {*}$args --sentinel
}

proc watch_lines {master {quorum 1} {down_after 30000}} {
    return "monitor jobs 127.0.0.1 [$master port] $quorum
        down-after-milliseconds jobs $down_after
        failover-timeout jobs 10000
        parallel-syncs jobs 5
    "
}

# A master and its replicas, each with a file for Sentinel to rewrite.
proc start_shard {replicas args} {
    set start [list start_server -config "repl-diskless-sync-delay 0\nsave \"\"" {*}$args]
    set servers [list [{*}$start]]
    while {[llength $servers] <= $replicas} {
        lappend servers [{*}$start]
        [lindex $servers end] ask SLAVEOF 127.0.0.1 [[lindex $servers 0] port]
    }
    foreach replica [lrange $servers 1 end] {wait_to_replicate $replica [lindex $servers 0]}
    return $servers
}

# A change of role closes a server's connections, so these use one of their own each time.
proc info_field {server name} {
    if {[catch {$server ask INFO} info]} return
    lindex [regexp -inline -line "^$name:(\[^\r\]*)" $info] 1
}

proc wait_to_replicate {replica master} {
    wait_for {[info_field $replica master_port] eq [$master port] && [info_field $replica master_link_status] eq "up"}
}

proc view {sentinel name} {dict get [$sentinel SENTINEL MASTER jobs] $name}
proc named_port {sentinel} {lindex [$sentinel SENTINEL GET-MASTER-ADDR-BY-NAME jobs] 1}

proc named_master {sentinel servers} {
    set port [named_port $sentinel]
    foreach server $servers {if {[$server port] == $port} {return $server}}
    fail "no server has port $port"
}

proc ready_replicas {sentinel} {
    llength [lmap record [$sentinel SENTINEL SLAVES jobs] {
        if {[dict get $record flags] ne "slave" || [dict get $record master-link-status] ne "ok"} continue
    }]
}

proc wait_until_watching {sentinel replicas {peers 0}} {
    wait_for {[view $sentinel flags] eq "master" && [ready_replicas $sentinel] == $replicas &&
        [view $sentinel num-other-sentinels] == $peers}
}

proc hello_from {sentinel id port args} {
    set h [dict merge {epoch 0 name jobs host 127.0.0.1 master_port 1 config_epoch 0} $args]
    dict with h {}
    $sentinel PUBLISH __sentinel__:hello $host,$port,$id,$epoch,$name,127.0.0.1,$master_port,$config_epoch
}

# The names of the events in its log, in order.
proc logged_events {sentinel} {
    lmap {- name} [regexp -all -inline -line {^\d+:X .{24} [#*] ([-+][a-z-]+) } [$sentinel log]] {set name}
}

proc config_lines {sentinel} {regexp -all -inline -line {^sentinel .*$} [read_file [$sentinel config_file]]}

proc count_full_syncs {servers} {tcl::mathop::+ {*}[lmap server $servers {info_field $server sync_full}]}
proc count_given_up {sentinel} {regexp -all -- -failover-abort-handover [$sentinel log]}

# Adds entries over several pipelining connections, as a client that finds its master through `asked`, until that has
# moved and has taken writes. Under that load `leader` is told to fail over, and again if a busy machine makes it give
# up. Confirmed IDs are added to ::confirmed. Returns the longest time in ms without a confirmation.
proc produce_through_failover {leader asked} {
    set first [named_port $asked]
    set deadline [expr {[clock milliseconds] + $::patience_ms}]
    set confirmed_at [clock milliseconds]
    lassign {0 0 {} -1} longest rounds clients given_up
    while {$rounds < 3 || $port == $first} {
        if {[clock milliseconds] > $deadline} {fail "the master has not moved:\n[$leader log]"}
        if {![llength $clients]} {
            set port [named_port $asked]
            set clients [lmap - {1 2 3 4} {Client new [open_socket 127.0.0.1 $port $::options(tls)]}]
        }
        set broken 0
        foreach client $clients {
            incr broken [catch {$client write [string repeat [encode_command XADD stream * job x] 25]}]
        }
        if {$rounds % 10 == 2 && $given_up < [set count [count_given_up $leader]]} {
            set given_up $count
            $leader SENTINEL FAILOVER jobs
        }
        foreach client $clients {
            incr broken [catch {
                for {set i 0} {$i < 25} {incr i} {
                    lappend ::confirmed [$client read]
                    set longest [expr {max($longest, [clock milliseconds] - $confirmed_at)}]
                    set confirmed_at [clock milliseconds]
                }
            }]
        }
        if {!$broken && ([incr rounds] % 10 || [named_port $asked] == $port)} continue
        foreach client $clients {$client destroy}
        lassign {{} 0} clients rounds
    }
    foreach client $clients {$client destroy}
    return $longest
}

# How many of ::confirmed the master lacks. Empties both.
proc count_lost {master} {
    $master reconnect
    set stored [concat {*}[$master XRANGE stream - +]]
    set lost [llength [lmap id $::confirmed {if {[dict exists $stored $id]} continue}]]
    $master XTRIM stream MAXLEN 0
    set ::confirmed {}
    return $lost
}

# Has `leader` hand over under load, and returns the longest stop of writes.
proc hand_over {leader servers {asked ""}} {
    if {$asked eq ""} {set asked $leader}
    set old [named_master $leader $servers]
    set longest [produce_through_failover $leader $asked]
    wait_for {[view $leader flags] eq "master" && [named_port $leader] != [$old port]}
    set new [named_master $leader $servers]
    assert_equal 0 [count_lost $new] "confirmed entries that were lost"
    foreach server $servers {if {$server ne $new} {wait_to_replicate $server $new}}
    wait_for {[ready_replicas $leader] == [llength $servers] - 1}
    return $longest
}
