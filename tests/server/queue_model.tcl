# A slow reference queue for the stream `s` and its group `g`, written from docs/queues.md. It keeps no index: each
# question goes through all the entries. Where the server may choose, it checks the choice and follows it.

namespace eval model {
    # ID -> {key K due MS payload 0|1 state STATE deliveries N owner NAME time MS rest MS}, in ID order. The states are
    # unread, waiting and pending, and then how it ended: acknowledged, dead, lost or deleted.
    variable entries
    variable rule   ;# option -> value
    variable counts ;# as XINFO HEALTH names them
    variable now

    proc reset {} {
        variable entries {}
        variable rule {}
        variable counts {lost-undelivered 0 lost-pending 0 dead-lettered 0}
    }

    proc option {name} {
        variable rule
        expr {[dict exists $rule $name] ? [dict get $rule $name] : 0}
    }
    proc get {id field} {
        variable entries
        dict get $entries $id $field
    }
    proc put {id args} {
        variable entries
        foreach {field value} $args {dict set entries $id $field $value}
    }
    proc count {name} {
        variable counts
        dict incr counts $name
    }
    proc in_state {args} {
        variable entries
        dict keys [dict filter $entries script {id entry} {expr {[dict get $entry state] in $args}}]
    }
    proc those {ids test} {lmap id $ids {if {[{*}$test $id]} {set id} else continue}}
    proc is_before {a b} {expr {[package vcompare [string map {- .} $a] [string map {- .} $b]] < 0}}

    proc due_time {id} {expr {[option due-field] ne 0 ? [get $id due] : 0}}
    proc is_due {id} {
        variable now
        expr {[due_time $id] <= $now}
    }

    proc has_turn {id} {
        if {[option order-by] eq 0 || [get $id key] eq ""} {return 1}
        foreach other [in_state pending waiting] {
            if {$other eq $id || [get $other key] ne [get $id key]} continue
            if {[get $other state] eq "pending" || [is_before $other $id]} {return 0}
        }
        return 1
    }

    proc may_go {id} {expr {[is_due $id] && [has_turn $id]}}
    proc is_capped {} {expr {[option max-pending] && [llength [in_state pending]] >= [option max-pending]}}
    proc is_exhausted {id} {expr {[option max-deliveries] && [get $id deliveries] >= [option max-deliveries]}}
    proc rest_after {id} {expr {min([option retry-after] << max([get $id deliveries] - 1, 0), [option retry-max])}}

    proc is_back {id} {
        variable now
        if {![get $id payload]} {return 0}
        if {[get $id rest]} {return [expr {[get $id rest] <= $now}]}
        if {[get $id owner] eq ""} {return [expr {[option redeliver-after] || [option retry-after]}]}
        expr {[option redeliver-after] && [get $id time] + [option redeliver-after] <= $now}
    }

    proc advance {time} {
        variable now $time
        if {![option redeliver-after] || ![option retry-after]} return
        foreach id [those [in_state pending] is_back] {
            if {[get $id rest]} continue
            set failed [expr {[get $id time] + [option redeliver-after]}]
            put $id rest [expr {[get $id owner] eq "" ? 1 : $failed + ([is_exhausted $id] ? 0 : [rest_after $id])}]
        }
    }

    proc set_rule {new} {
        variable rule
        set ordered [option order-by]
        set rule $new
        # A key is known only if order-by was on when its payload went, and has been since.
        foreach id [in_state pending] {
            if {![get $id payload] && $ordered ne [option order-by]} {put $id key ""}
        }
    }

    proc add {id key due} {put $id key $key due $due payload 1 state unread deliveries 0 owner "" time 0 rest 0}

    proc dead_letter {id} {
        put $id state dead
        count dead-lettered
    }

    # The first unread entry that may go. Those before it are passed over.
    proc pass_over {} {
        foreach id [in_state unread] {
            if {[may_go $id]} {return $id}
            put $id state waiting
        }
    }

    proc read {consumer most ids letters} {
        variable now
        foreach id $letters {
            assert {[get $id state] eq "pending" && (![get $id payload] || ([is_back $id] && [is_exhausted $id]))} "letter $id"
            dead_letter $id
        }
        foreach id $ids {
            set allowed [those [in_state pending] is_back]
            if {![llength $allowed] && ![is_capped]} {
                set allowed [those [in_state waiting] may_go]
                if {![llength $allowed]} {set allowed [pass_over]}
            }
            assert {$id in $allowed && ![is_exhausted $id]} "$id was handed out, not one of {$allowed}"
            put $id state pending deliveries [expr {[get $id deliveries] + 1}] owner $consumer time $now rest 0
        }
        if {[llength $ids] == $most} return
        assert_equal {} [those [in_state pending] is_back] "redeliveries left behind a short page"
        if {[is_capped]} return
        assert_equal {} [concat [those [in_state waiting] may_go] [pass_over]] "entries left behind a short page"
    }

    proc ack {id} {
        set counted [expr {[get $id state] in {pending waiting}}]
        if {$counted} {put $id state acknowledged}
        return $counted
    }

    proc nack {id mode delay} {
        variable now
        if {[get $id state] ne "pending"} {return 0}
        if {$mode eq "SILENT"} {put $id deliveries [expr {max([get $id deliveries] - 1, 0)}]}
        set rests [expr {$delay ne "" || ($mode ne "SILENT" && [option retry-after])}]
        if {$mode eq "FATAL" || ($rests && [is_exhausted $id])} {
            dead_letter $id
        } else {
            put $id owner "" rest [expr {!$rests ? 0 : $now + ($delay ne "" ? $delay : [rest_after $id])}]
        }
        return 1
    }

    proc remove_consumer {name} {
        foreach id [in_state pending] {
            if {[get $id owner] ne $name} continue
            if {[option redeliver-after] || [option retry-after]} {put $id owner "" rest 0} else {put $id state deleted}
        }
    }

    proc remove_payload {id how} {
        if {![get $id payload]} return
        put $id payload 0
        if {[get $id state] eq "pending"} {
            if {$how eq "lost"} {count lost-pending}
            if {[option order-by] eq 0} {put $id key ""}
        } elseif {[get $id state] in {unread waiting}} {
            if {$how eq "lost"} {count lost-undelivered}
            put $id state $how
        }
    }

    proc requeue {id} {put $id state waiting deliveries 0 rest 0}

    # The times at which a delay or a rest is still to end.
    proc coming {} {
        variable now
        set times [concat [lmap id [in_state waiting] {due_time $id}] [lmap id [in_state pending] {get $id rest}]]
        lsort -integer [lmap time $times {if {$time > $now} {set time} else continue}]
    }

    proc census {} {
        set due [those [in_state waiting] is_due]
        set ready [llength [those $due has_turn]]
        set delayed [expr {[llength [in_state waiting]] - [llength $due]}]
        list delayed $delayed behind-key [expr {[llength $due] - $ready}] ready $ready \
            resting [expr {[llength [coming]] - $delayed}] next-due [lindex [list {*}[coming] nil] 0]
    }
}
