# The notation of .cases files for replies and patterns.
#
# A typed reply is {kind value}. The kind is RESP's type byte, or nil, nil-array, null or closed; an aggregate's value is
# a list of typed replies. Patterns add the kinds any, regex and unordered.

namespace eval notation {
    variable quoted {"(?:[^"\\]|\\.)*"}
    variable escapes [dict create \\\\ \\ \\\" \" \\n \n \\r \r \\t \t \\b \b \\f \f]
    variable unescapes [dict merge $escapes {\\/ /}]
    variable quoting [lreverse $escapes]
    apply {{} {
        variable unescapes
        variable quoting
        for {set byte 0} {$byte < 256} {incr byte} {
            set char [format %c $byte]
            foreach form {\\u%04x \\u%04X} {dict set unescapes [format $form $byte] $char}
            if {($byte < 32 || $byte > 126) && ![dict exists $quoting $char]} {
                dict set quoting $char [format \\u%04x $byte]
            }
        }
    } ::notation}

    proc unquote {json} {string map $::notation::unescapes [string range $json 1 end-1]}

    proc quote {bytes} {return \"[string map $::notation::quoting $bytes]\"}

    proc words {line} {
        set words {}
        while {[regexp -indices "^\\s*($::notation::quoted)" $line - span] || [regexp -indices {(\S+)} $line - span]} {
            set word [string range $line {*}$span]
            if {[string index $word 0] eq "\""} {set word [unquote $word]}
            lappend words $word
            set line [string range $line [lindex $span 1]+1 end]
        }
        return $words
    }

    proc parse {text} {
        set tokens [regexp -all -inline "\[+~-\]?$::notation::quoted|\[>%~\]\\\[|\[\]\[{}\]|\[^\]\[{}\"\\s\]+" $text]
        set at -1
        parse_next $tokens at
    }

    proc parse_next {tokens at_name} {
        upvar 1 $at_name at
        set token [lindex $tokens [incr at]]
        switch -regexp -- $token {
            {^([>%~]?\[|\{)$} {
                set items {}
                while {[lindex $tokens $at+1] ni {\] \}}} {lappend items [parse_next $tokens at]}
                incr at
                list [dict get {[ * \{ unordered >[ > %[ % ~[ ~} $token] $items
            }
            {^\"} {list $ [unquote $token]}
            {^~\"} {list regex [unquote [string range $token 1 end]]}
            {^[+-]\"} {list [string index $token 0] [unquote [string range $token 1 end]]}
            {^-?\d+$} {list : $token}
            {^[,#]} {list [string index $token 0] [string range $token 1 end]}
            {^(nil|nil-array|null|closed)$} {list $token {}}
            {^\?$} {list any {}}
            default {fail "bad reply notation: '$token'"}
        }
    }

    proc show {reply} {
        lassign $reply kind value
        switch -- $kind {
            * - % - ~ - > {return "[string trim $kind *]\[[join [lmap item $value {show $item}]]\]"}
            + - - - $ - = - ! {return [string trim $kind $][quote $value]}
            : - , - # - ( {return [string trim $kind :]$value}
            default {return $kind}
        }
    }

    # The files use Perl's dialect, in which \b is what Tcl spells \y.
    proc matches_whole {regex text} {
        regexp {^(\(\?[a-z]+\))?(.*)$} $regex - flags regex
        regexp -- "$flags^(?:[string map {\\\\ \\\\ \\b \\y {[\s\S]} .} $regex])$" $text
    }

    proc matches {pattern reply} {
        lassign $pattern want_kind want
        lassign $reply kind got
        switch -- $want_kind {
            any {return [expr {$kind ni {- closed}}]}
            regex {
                if {$kind eq "-"} {set got -$got}
                return [expr {$kind in {+ - : $} && [matches_whole $want $got]}]
            }
            * - > - % - ~ - unordered {}
            default {return [expr {$kind eq $want_kind && $got eq $want}]}
        }
        if {$kind ne [string map {unordered *} $want_kind] || [llength $got] != [llength $want]} {return 0}
        if {$want_kind eq "unordered"} {return [matches_in_any_order $want $got]}
        foreach wanted $want item $got {
            if {![matches $wanted $item]} {return 0}
        }
        return 1
    }

    proc matches_in_any_order {patterns items} {
        foreach pattern $patterns {
            set at 0
            while {$at < [llength $items] && ![matches $pattern [lindex $items $at]]} {incr at}
            if {$at == [llength $items]} {return 0}
            set items [lreplace $items $at $at]
        }
        return 1
    }
}
