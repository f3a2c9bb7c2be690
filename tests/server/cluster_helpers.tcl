# Clusters of real nodes. The bus ports are 10,000 above those of free_port, where no other test listens.
# With three masters, the tags {b}, {c} and {a} are in slots 3300, 7365 and 15495: one for each.

proc start_node {args} {start_server {*}$args --cluster-enabled yes --save "" --repl-diskless-sync-delay 0}

proc node_id {node} {$node CLUSTER MYID}
proc cluster_field {node name} {lindex [regexp -inline -line "^cluster_$name:(\[^\r\]*)" [$node CLUSTER INFO]] 1}
proc role_of {node} {lindex [$node ROLE] 0}

# The fields of the line that `viewer` has for an ID.
proc node_line {viewer id} {split [lsearch -inline [split [$viewer CLUSTER NODES] \n] "$id *"]}
proc node_flags {viewer id} {split [lindex [node_line $viewer $id] 2] ,}

# Each node's ID, master and slots, as one node sees them.
proc topology {node} {
    lsort [lmap line [split [string trim [$node CLUSTER NODES]] \n] {
        set fields [split $line]
        list [lindex $fields 0] [lindex $fields 3] [lsearch -all -inline -not [lrange $fields 8 end] {\[*}]
    }]
}

proc nodes_agree {nodes} {expr {[llength [lsort -unique [lmap node $nodes {topology $node}]]] == 1}}

proc wait_cluster_up {nodes} {
    wait_for {[nodes_agree $nodes]}
    foreach node $nodes {wait_for {[cluster_field $node state] eq "ok"}}
}

proc range {first last} {for {set all {}} {$first <= $last} {incr first} {lappend all $first}; return $all}

# Gives the masters equal shares of the slots, and the replicas to them in turn. Only 5.0's commands are used.
proc form_cluster {masters {replicas {}}} {
    set nodes [concat $masters $replicas]
    set count [llength $masters]
    foreach node $nodes {
        set i [lsearch $nodes $node]
        if {$i < $count} {$node CLUSTER ADDSLOTS {*}[range [expr {16384 * $i / $count}] [expr {16384 * ($i + 1) / $count - 1}]]}
        $node CLUSTER SET-CONFIG-EPOCH [expr {$i + 1}]
    }
    foreach node $nodes {
        foreach other [lrange $nodes [lsearch $nodes $node]+1 end] {$node CLUSTER MEET 127.0.0.1 [$other port]}
    }
    wait_for {[nodes_agree $nodes]}
    set pairs [concat {*}[lmap replica $replicas {list $replica [lindex $masters [expr {[lsearch $replicas $replica] % $count}]]}]]
    foreach {replica master} $pairs {$replica CLUSTER REPLICATE [node_id $master]}
    wait_cluster_up $nodes
    foreach {replica master} $pairs {wait_for_sync $master $replica}
    return $nodes
}

proc start_cluster {masters replicas args} {
    set nodes [lmap - [lrepeat [expr {$masters + $replicas}] {}] {start_node {*}$args}]
    form_cluster [lrange $nodes 0 $masters-1] [lrange $nodes $masters end]
}

proc open_slot {slot from to} {
    $to CLUSTER SETSLOT $slot IMPORTING [node_id $from]
    $from CLUSTER SETSLOT $slot MIGRATING [node_id $to]
}

proc migrate_keys {from to args} {$from MIGRATE 127.0.0.1 [$to port] "" 0 20000 KEYS {*}$args}

proc close_slot {slot from to} {
    while {[llength [set keys [$from CLUSTER GETKEYSINSLOT $slot 100]]]} {migrate_keys $from $to {*}$keys}
    foreach node [list $to $from] {$node CLUSTER SETSLOT $slot NODE [node_id $to]}
}

proc move_slot {slot from to} {
    open_slot $slot $from $to
    close_slot $slot $from $to
}

proc redirection {how slot node} {return "$how $slot 127.0.0.1:[$node port]"}

proc fail_over {replica args} {
    $replica CLUSTER FAILOVER {*}$args
    wait_for {[role_of $replica] eq "master"}
}

# Stock redis-cli's cluster manager. It fails the test if the tool fails.
proc cluster_tool {args} {
    set tool [expr {[info exists ::cluster_cli] ? $::cluster_cli : "redis-cli"}]
    if {[catch {exec {*}[process::tethered [list timeout 300 $tool --cluster {*}$args --cluster-yes]] 2>@1} output]} {
        fail [string range $output end-1500 end]
    }
    return $output
}

proc address_of {node} {return 127.0.0.1:[$node port]}
