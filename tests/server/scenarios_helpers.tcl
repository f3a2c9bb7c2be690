# The reference consumer as a child process, and the runbook's own redis-cli lines.

oo::class create Consumer {
    variable command home pipe

    constructor {port flags} {
        set pipe ""
        set program $::root/build/examples/consumer
        if {![file executable $program]} {skip "the consumer is not built: run make examples"}
        set command [list $program --port $port --stream orders {*}$flags]
        set home [temp_dir]
    }

    destructor {my end KILL}

    # Flags given here hold for this run only. Output is added to that of earlier runs.
    method start {args} {
        set pipe [open |[list {*}[process::tethered [list {*}$command {*}$args]] >> $home/out 2>> $home/log] w]
    }

    # Returns the exit status.
    method end {signal} {
        if {$pipe eq ""} return
        process::signal $signal [pid $pipe]
        try {process::reap $pipe} finally {set pipe ""}
    }

    method output {} {read_file $home/out}
    method log {} {read_file $home/log}

    # The first part of the ID of every entry that it wrote, in order.
    method numbers {} {regexp -all -inline -line {^\d+} [my output]}
}

proc start_consumer {args} {
    set consumer [Consumer new [r port] $args]
    defer $consumer destroy
    $consumer start
    return $consumer
}

# It reads, and does not get to a checkpoint unless its queue fills.
proc start_worker {args} {start_consumer --group billing --name worker --checkpoint-ms 600000 {*}$args}

proc numbers {first last} {lmap - [lrepeat [expr {$last - $first + 1}] 0] {expr {[incr first] - 1}}}

proc produce {first last args} {r pipeline [lmap n [numbers $first $last] {list XADD orders {*}$args $n-0 order $n}]}

proc health {field} {
    set group [lindex [r XINFO HEALTH orders] 0]
    if {[dict exists $group $field]} {dict get $group $field}
}

proc wait_until_read {} {wait_for {[health lag] eq 0}}
proc wait_until_drained {} {wait_for {[health lag] eq 0 && [health pending] eq 0}}

# Runs the runbook's one redis-cli line that matches `glob`, and returns the lines that it printed.
proc runbook {glob} {
    set lines [lsort -unique [lsearch -all -inline [split [read_file $::root/docs/runbook.md] \n] "    redis-cli $glob"]]
    assert_equal 1 [llength $lines] "runbook lines like $glob"
    split [exec sh -c [string map [list redis-cli "redis-cli -p [r port]"] [lindex $lines 0]]] \n
}
