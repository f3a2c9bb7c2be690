# Stand-ins for the ends of a replication link, and a relay that breaks it.

proc stat {server name} {$server field $name stats}
proc repl_field {server name} {$server field $name replication}

# Waits until a replica, however far down a chain, has all that its master has sent.
proc wait_for_chain {args} {
    foreach master [lrange $args 0 end-1] replica [lrange $args 1 end] {
        wait_for {[repl_field $replica master_link_status] eq "up" &&
            [repl_field $replica slave_repl_offset] eq [repl_field $master master_repl_offset]}
    }
}

proc wait_link {replica status} {wait_for {[repl_field $replica master_link_status] eq $status}}

# A connection that has asked for the stream. Returns it and the answer to PSYNC.
proc psync {server id offset {capabilities {capa psync2}}} {
    set link [$server connect]
    if {[llength $capabilities]} {$link REPLCONF {*}$capabilities}
    $link send PSYNC $id $offset
    list $link [next_line $link]
}

# Skips the newlines that a master sends while it prepares a snapshot.
proc next_line {link} {
    while {[set line [$link read_line]] eq ""} {}
    return $line
}

proc read_snapshot {link} {$link read_bytes [string range [next_line $link] 1 end]}

# A connection on which `read` gives the commands that `server` sends to replicas from now on.
proc tap_stream {server} {
    set link [$server connect]
    $link send SYNC
    read_snapshot $link
    return $link
}

# The commands on a tap, up to a marker that this writes.
proc drain_tap {server tap} {
    $server PUBLISH end-of-tap ""
    set commands {}
    while {[lindex [set command [$tap read]] 1] ne "end-of-tap"} {lappend commands $command}
    return $commands
}

# The bytes of a snapshot of what `commands` make.
proc snapshot_of {commands} {
    set server [start_server]
    $server pipeline [list {*}$commands SAVE]
    $server stop NOSAVE
    read_file [$server dir]/dump.rdb
}

# A listening port whose connections the test drives by hand, as a master would.
oo::class create FakeMaster {
    variable port listener arrivals

    constructor {} {
        set arrivals {}
        set port [free_port]
        set listener [socket -server [list [self] arrive] -myaddr 127.0.0.1 $port]
        defer [self] destroy
    }

    destructor {foreach channel [list $listener {*}$arrivals] {close $channel}}

    method port {} {return $port}
    method arrive {channel args} {lappend arrivals $channel}

    method accept {} {
        wait_for {[llength $arrivals]}
        set arrivals [lassign $arrivals channel]
        if {$::options(tls)} {secure $channel -server 1}
        set link [Client new $channel]
        defer $link destroy
        return $link
    }

    # Answers the next connection up to its PSYNC. Returns the connection and the requests.
    method handshake {{version 5.0.14}} {
        set link [my accept]
        set requests {}
        while 1 {
            lappend requests [set request [$link read]]
            switch [lindex $request 0] {
                PSYNC {return [list $link $requests]}
                INFO {$link write [string range [encode_command "# Server\r\nredis_version:$version\r\n"] 4 end]}
                default {$link write +OK\r\n}
            }
        }
    }

    method id {} {string repeat a 40}

    # Gives the next connection a snapshot, at offset 1000, and waits until it is loaded.
    method serve {snapshot} {
        lassign [my handshake] link
        $link write "+FULLRESYNC [my id] 1000\r\n\$[string length $snapshot]\r\n$snapshot"
        assert_equal 1000 [next_ack $link]
        return $link
    }
}

proc next_ack {link} {
    while {[next_line $link] ne "ACK"} {}
    $link read
}

# Passes connections on to a server, and can cut them after any byte that the server sends.
oo::class create Relay {
    variable port listener target channels allowance cuts

    constructor {server} {
        lassign [list [$server port] {} Inf 0 [free_port]] target channels allowance cuts port
        set listener [socket -server [list [self] arrive] -myaddr 127.0.0.1 $port]
        defer [self] destroy
    }

    destructor {
        close $listener
        my cut
    }

    method port {} {return $port}
    method cuts {} {return $cuts}
    method cut_after {bytes} {set allowance $bytes}

    method cut {} {
        foreach channel $channels {catch {close $channel}}
        set channels {}
    }

    method arrive {near args} {
        my cut
        if {[catch {socket 127.0.0.1 $target} far]} {return [close $near]}
        set channels [list $near $far]
        foreach from $channels to [lreverse $channels] {
            chan configure $from -translation binary -blocking 0 -buffering none
            chan event $from readable [list [self] pass $from $to]
        }
    }

    method pass {from to} {
        if {[catch {read $from} bytes]} {return [my cut]}
        set over [eof $from]
        if {$from eq [lindex $channels 1] && [set allowance [expr {$allowance - [string length $bytes]}]] < 0} {
            set bytes [string range $bytes 0 end$allowance]
            lassign [list Inf 1 [incr cuts]] allowance over
        }
        if {[catch {puts -nonewline $to $bytes}] || $over} {my cut}
    }
}

proc follow {master args} {start_server --hz 200 {*}$args --replicaof 127.0.0.1 [$master port]}

# Sends commands, and returns the offset that the replica confirms after them.
proc feed {link offset args} {
    set bytes [join [lmap command [list {*}$args {REPLCONF GETACK *}] {encode_command {*}$command}] ""]
    $link write $bytes
    incr offset [string length $bytes]
    while {[set confirmed [next_ack $link]] < $offset} {}
    assert_equal $offset $confirmed
    return $offset
}

# The snapshot, as if another version had written it. A checksum of zeros is not checked.
proc written_by {version snapshot} {
    return [string range [string map [list 5.0.14 $version] $snapshot] 0 end-8][string repeat \0 8]
}
