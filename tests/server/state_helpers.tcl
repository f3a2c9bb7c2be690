# Everything that a server holds, in a form that can be compared. DEBUG DIGEST leaves out groups and expiry times.

namespace eval state {
    # A dict from "db key" to lines. `view` gives the lines of a stream.
    proc of {server {view exact_stream}} {
        set state {}
        set client [$server connect]
        foreach {- db} [regexp -all -inline -line {^db(\d+):} [$client INFO keyspace]] {
            $client SELECT $db
            set keys [lsort [$client KEYS *]]
            foreach key $keys type [$client pipeline [lmap key $keys {list TYPE $key}]] {
                set content [if {$type eq "stream"} {$view $client $key} else {plain_value $client $key $type}]
                if {$type eq "hash" && ![string match stock_* $view]} {lappend content {*}[field_expiries $client $key]}
                dict set state [list $db $key] [list "$type, expiry [expiry $client $key]" {*}$content]
            }
        }
        # A stock server has none, and where it is compared, neither has the other side.
        if {![catch {$client FUNCTION LIST WITHCODE} libraries] && [llength $libraries]} {dict set state {- libraries} $libraries}
        $client close
        return $state
    }

    # Unix ms, or -1. Not every server has PEXPIRETIME, but a TTL read within one tick of its clock is exact.
    proc expiry {client key} {
        while 1 {
            lassign [$client pipeline [list TIME [list PTTL $key] TIME]] before ttl after
            if {$ttl < 0} {return $ttl}
            lassign $before seconds micros
            set early [expr {$micros % 1000 < 100}] ;# a command's clock may be a little behind TIME's
            if {!$early && $seconds == [lindex $after 0] && $micros / 1000 == [lindex $after 1] / 1000} {
                return [expr {$seconds * 1000 + $micros / 1000 + $ttl}]
            }
        }
    }

    proc field_expiries {client key} {
        set fields [lsort [$client HKEYS $key]]
        lmap field $fields time [$client HPEXPIRETIME $key FIELDS [llength $fields] {*}$fields] {list $field expires $time}
    }

    proc pairs {flat} {lmap {name value} $flat {list $name $value}}

    proc plain_value {client key type} {
        switch $type {
            string {list [$client GET $key]}
            list {$client LRANGE $key 0 -1}
            set {lsort [$client SMEMBERS $key]}
            hash {lsort [pairs [$client HGETALL $key]]}
            zset {lmap {member score} [$client ZRANGE $key 0 -1 WITHSCORES] {list $member [format %.17g $score]}}
            default {fail "the key $key is listed, but its type is $type"}
        }
    }

    # What 5.0 keeps of a stream: entries, groups, consumers, and pending entries with owner, time and count.
    proc stock_stream {client key {with_orphans 1}} {
        set released_owner __freshet_released__ ;# on a stock server, of the entries that have none here
        set waiting_owner __freshet_waiting__ ;# and of those that are not pending here
        set waiting [waiting_ids $client $key]
        set info [$client XINFO STREAM $key FULL COUNT 0]
        set lines [list "last ID [dict get $info last-generated-id]" {*}[dict get $info entries]]
        set payloads [concat {*}[dict get $info entries]]
        foreach group [dict get $info groups] {
            lappend lines "group [dict get $group name] at [dict get $group last-delivered-id]"
            foreach consumer [dict get $group consumers] {
                if {[dict get $consumer name] ni [list $released_owner $waiting_owner]} {lappend lines "consumer [dict get $consumer name]"}
            }
            foreach pending [dict get $group pending] {
                if {[lindex $pending 1] eq $waiting_owner} {
                    dict lappend waiting [dict get $group name] [lindex $pending 0]
                    continue
                }
                # A snapshot keeps the order of release in their delivery times.
                if {[lindex $pending 1] eq $released_owner} {set pending [lreplace $pending 1 2 "" 0]}
                if {$with_orphans || [dict exists $payloads [lindex $pending 0]]} {lappend lines [list pending {*}$pending]}
            }
        }
        list {*}$lines {*}[lmap {group ids} $waiting {list waiting $group $ids}]
    }

    # By group. A stock server has no such command, and no such entries.
    proc waiting_ids {client key} {
        set waiting {}
        if {[catch {$client DEBUG STREAM-STATE $key} lines]} {return {}}
        foreach line $lines {
            regexp {^group "(.*)" last-delivered} $line - group
            if {[regexp {^waiting (\S+)$} $line - id]} {dict lappend waiting $group $id}
        }
        return $waiting
    }

    # The same, less the pending entries whose payload is gone, which Redis 7 drops when they are claimed.
    proc stock_7_stream {client key} {stock_stream $client $key 0}

    # That, and the counters, losses, released entries and idempotency tokens that only this server has.
    proc exact_stream {client key} {list {*}[stock_stream $client $key] {*}[$client DEBUG STREAM-STATE $key]}

    # That, and when consumers were seen and active. A read that changes nothing else moves those without being logged.
    proc timed_stream {client key} {
        set lines [exact_stream $client $key]
        foreach group [dict get [$client XINFO STREAM $key FULL COUNT 1] groups] {
            foreach consumer [dict get $group consumers] {lappend lines [dict filter $consumer key name *-time]}
        }
        return $lines
    }

    proc only_in {lines others} {lmap line $lines {if {$line in $others} continue; set line}}

    proc assert_same {want got what} {
        foreach name [lsort -unique [concat [dict keys $want] [dict keys $got]]] {
            lassign [lmap state [list $want $got] {expr {[dict exists $state $name] ? [dict get $state $name] : {}}}] a b
            if {$a eq $b} continue
            lassign [list [only_in $a $b] [only_in $b $a]] missing extra
            if {![llength $missing] && ![llength $extra]} {lassign [list $a $b] missing extra}
            fail "$what differs in database and key $name\nwant [abridge $missing]\ngot  [abridge $extra]"
        }
    }

    # The state of a fresh server that starts on a copy of one of `server`'s files, with its rules.
    proc of_file {server name {view exact_stream}} {
        set dir [temp_dir]
        file copy [$server dir]/$name $dir
        set rules [concat {*}[lmap {setting text} [$server CONFIG GET stream-*policy] {
            if {$text eq ""} continue
            list --$setting $text
        }]]
        set copy [start_server -dir $dir --appendonly [expr {[string match *.aof $name] ? "yes" : "no"}] {*}$rules]
        set state [of $copy $view]
        $copy stop NOSAVE
        return $state
    }
}

proc wait_for_rewrite {server} {
    wait_for {[$server field aof_rewrite_scheduled persistence] == 0 &&
        [$server field aof_rewrite_in_progress persistence] == 0}
    assert_equal ok [$server field aof_last_bgrewrite_status persistence]
}

proc rewrite_aof {server preamble} {
    wait_for_rewrite $server
    $server CONFIG SET aof-use-rdb-preamble $preamble
    $server BGREWRITEAOF
    wait_for_rewrite $server
}
