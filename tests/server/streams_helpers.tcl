# For tests of the stream `s` and its group `g` on the test's first server.

set with_aof {--appendonly yes --appendfsync no}

# Entries 1-0 to COUNT-0, none of them read.
proc fill {count {key s}} {
    set commands [list [list XGROUP CREATE $key g 0 MKSTREAM]]
    for {set i 1} {$i <= $count} {incr i} {lappend commands [list XADD $key $i-0 n $i]}
    r pipeline $commands
}

proc read_new {consumer args} {r XREADGROUP GROUP g $consumer {*}$args STREAMS s >}

proc ids_of {entries} {lmap entry $entries {lindex $entry 0}}
proc ids_read {reply} {ids_of [lindex $reply 0 1]}

# Returns the connection, once its read is blocked.
proc block_reader {consumer args} {
    set blocked [r field blocked_clients clients]
    set reader [[default_server] connect]
    $reader send XREADGROUP GROUP g $consumer BLOCK 0 {*}$args STREAMS s >
    r wait_blocked [incr blocked]
    return $reader
}

proc aof_commands {} {
    set file [Client new [open [r dir]/appendonly.aof rb]]
    defer $file destroy
    for {set commands {}} {[lindex [set tree [$file read_tree]] 0] ne "closed"} {} {
        set command [lmap word [lindex $tree 1] {lindex $word 1}]
        if {![string match "frsum1 *" [lindex $command 1]]} {lappend commands $command}
    }
    return $commands
}

proc health {field {key s}} {dict get [lindex [r XINFO HEALTH $key] 0] $field}

# All that replay must bring back. When a consumer was last seen is not part of that, and neither is the layout.
proc lasting_state {} {
    lmap key [lsort [r KEYS *]] {
        set state [list $key [r XINFO STREAM $key FULL COUNT 0] [r XINFO HEALTH $key]]
        regsub -all {(seen-time|oldest-idle|radix-tree-\w+) \d+} $state {}
    }
}

# Replays the AOF with no rule.
proc assert_replay_is_equal {} {
    set before [lasting_state]
    r kill
    r start
    assert_equal $before [lasting_state]
}
