# A RESP2 and RESP3 client. Any word that is not a method is sent as a command: `$client GET key`.

# The bytes of one request. One character stands for one byte.
proc encode_command {args} {
    set bytes "*[llength $args]\r\n"
    foreach word $args {append bytes "\$[string length $word]\r\n" $word "\r\n"}
    return $bytes
}

proc connect {port {host 127.0.0.1} {tls ""}} {
    set client [Client new [open_socket $host $port [expr {$tls eq "" ? $::options(tls) : $tls}]]]
    defer $client destroy
    return $client
}

oo::class create Client {
    variable channel woken

    constructor {socket} {
        set channel $socket
        chan configure $channel -translation binary -blocking 0 -buffering full -buffersize 65536
    }

    destructor {my close}

    method close {} {
        if {$channel ne ""} {catch {close $channel}}
        set channel ""
    }

    method channel {} {return $channel}

    # A write to a closed connection is not an error: the next read tells.
    method write {bytes} {
        catch {
            puts -nonewline $channel $bytes
            flush $channel
        }
        return
    }

    method send {args} {my write [encode_command {*}$args]}

    method unknown {args} {
        my send {*}$args
        my read
    }

    # The next reply as a Tcl value. An error reply is thrown.
    method read {} {
        set line [my read_line]
        if {[string index $line 0] eq "-"} {throw REPLY [string range $line 1 end]}
        my Decode $line 0
    }

    # Sends a list of commands at once and returns their replies, errors as "-TEXT".
    method pipeline {commands} {
        my write [join [lmap command $commands {encode_command {*}$command}] ""]
        lmap - $commands {my Decode [my read_line] 0}
    }

    # The next reply as {kind value}; see notation.tcl.
    method read_tree {} {
        try {my Decode [my read_line] 1} trap CLOSED {} {return {closed {}}}
    }

    # The next reply in the notation of .cases files, which shows every type.
    method read_typed {} {notation::show [my read_tree]}

    method typed {args} {
        my send {*}$args
        my read_typed
    }

    # The next line, without its CR LF.
    method read_line {} {
        while {[catch {gets $channel line} length] || $length < 0} {my Await}
        string range $line 0 end-1
    }

    method read_bytes {count} {
        set bytes ""
        while 1 {
            catch {append bytes [read $channel [expr {$count - [string length $bytes]}]]}
            if {[string length $bytes] == $count} {return $bytes}
            my Await
        }
    }

    # Discards input until the server closes the connection.
    method wait_closed {} {
        try {
            while 1 {my read_bytes 65536}
        } trap CLOSED {} {}
    }

    # Waits for more input, after a read that came short.
    method Await {} {
        if {$channel eq "" || ![chan blocked $channel] || [eof $channel]} {throw CLOSED "the connection is closed"}
        set flag [my varname woken]
        set timer [after $::patience_ms [list set $flag 0]]
        chan event $channel readable [list set $flag 1]
        vwait $flag
        chan event $channel readable {}
        after cancel $timer
        if {!$woken} {fail "no reply"}
    }

    method Decode {line typed} {
        set kind [string index $line 0]
        set value [string range $line 1 end]
        switch -- $kind {
            + - : - , - # - ( {}
            - {if {!$typed} {set value $line}}
            _ {set kind null}
            $ - = - ! {
                if {$value < 0} {
                    set kind nil
                } else {
                    set value [string range [my read_bytes [expr {$value + 2}]] 0 end-2]
                }
            }
            * - ~ - > - % {
                set count [expr {$kind eq "%" ? 2 * $value : $value}]
                if {$count < 0} {set kind nil-array}
                for {set value {}} {$count > 0} {incr count -1} {lappend value [my Decode [my read_line] $typed]}
            }
            default {fail "not RESP: [abridge [notation::quote $line]]"}
        }
        if {$kind in {nil nil-array null}} {set value [expr {$typed ? "" : "nil"}]}
        if {$typed} {return [list $kind $value]}
        return $value
    }
}
