# Requests for every command that a server has, made from its own table, so that a command added later is covered.

proc all_command_names {server} {lsort [concat [$server ACL CAT fast] [$server ACL CAT slow]]}

# Requests of up to 9 arguments that fit the command: distinct words, with a count or a keyword in each place in turn.
proc requests_for {server name} {
    set head [split $name |]
    set candidates {}
    for {set count 0} {$count <= 9} {incr count} {
        set words [lrange {w1 w2 w3 w4 w5 w6 w7 w8 w9} 0 $count-1]
        lappend candidates [concat $head $words]
        for {set at 0} {$at < min($count, 2)} {incr at} {lappend candidates [concat $head [lreplace $words $at $at 2]]}
    }
    foreach tail {{STREAMS w1 w2 0 0} {GROUP g c STREAMS w1 w2 > >} {w1 STORE w2} {w1 0 0 1 m STORE w2} {h 1 {} 0 1 KEYS w1 w2}} {
        lappend candidates [concat $head $tail]
    }
    set verdicts [$server pipeline [lmap request $candidates {list ACL DRYRUN default {*}$request}]]
    lmap request $candidates verdict $verdicts {expr {$verdict eq "OK" ? $request : [continue]}}
}

proc connect_as {server user args} {
    $server ACL SETUSER $user reset on nopass {*}$args
    set connection [$server connect]
    $connection AUTH $user any
    return $connection
}
