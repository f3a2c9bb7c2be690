# Shards with confirm-replicas.

proc start_confirming {args} {start_server --confirm-replicas 1 --save "" --hz 100 {*}$args}

proc member_states {server} {lmap {line state} [regexp -all -inline {confirm_member\d+:\S*state=(\w+)} [$server INFO replication]] {set state}}

proc wait_for_roster {master count} {
    wait_for {[member_states $master] eq [lrepeat $count counting] && [$master field confirm_state] eq "confirming"}
    wait_for {![catch {$master SET settled 1}]}
}

# A master and its replicas, as a fencing Sentinel would have them.
proc start_shard {replica_count args} {
    set master [start_confirming {*}$args]
    $master REPLCONF watched 1
    set replicas {}
    while {[llength $replicas] < $replica_count} {
        lappend replicas [start_confirming {*}$args --replicaof 127.0.0.1 [$master port]]
    }
    wait_for_roster $master [expr {1 + $replica_count}]
    foreach replica $replicas {wait_for_sync $master $replica}
    list $master {*}$replicas
}

proc follow {replica master} {$replica REPLICAOF 127.0.0.1 [$master port]}

# Takes a replica off its master, which can still reach it.
proc set_adrift {replica} {$replica REPLICAOF 127.0.0.1 [free_port]}

proc take_over {replica} {
    $replica REPLCONF takeover 20000
    wait_for {[$replica field role] eq "master"}
}
