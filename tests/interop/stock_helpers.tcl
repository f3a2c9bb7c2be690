# A stock Redis to test against. Debian's redis-tools installs the whole server as redis-check-rdb; the name by which it
# is run decides what it is. The environment variable STOCK_SERVER names another binary.

proc stock_binary {name} {
    set binary [expr {[info exists ::env(STOCK_SERVER)] ? $::env(STOCK_SERVER) : [auto_execok redis-check-rdb]}]
    if {![file executable $binary]} {fail "no stock Redis: install redis-tools, or set STOCK_SERVER"}
    set link [temp_dir]/$name
    file link -symbolic $link [file normalize $binary]
    return $link
}

proc stock_major {} {lindex [regexp -inline {v=(\d+)\.} [exec [stock_binary redis-server] --version]] 1}

proc start_stock {args} {
    set debug [if {[stock_major] >= 7} {list --enable-debug-command yes}]
    start_server -binary [stock_binary redis-server] --save "" --repl-diskless-sync-delay 0 {*}$debug {*}$args
}

proc start_stock_replica {master args} {
    set replica [start_stock {*}$args --replicaof 127.0.0.1 [$master port]]
    wait_for_sync $master $replica
    return $replica
}

# A program of redis-6.2, redis-8.8 or valkey-9.1, as `make peers` installs them.
proc peer_binary {peer {program ""}} {
    if {$program eq ""} {set program [lindex [split $peer -] 0]-server}
    set binary $::root/build/$peer/bin/$program
    if {![file executable $binary]} {fail "no $peer: run `make peers`"}
    return $binary
}
