# Random values that depend only on --seed and the test's name, so that a test repeats when it is run alone.

proc random_seed {name} {expr {srand([zlib crc32 [encoding convertto utf-8 "$::options(seed) $name"]])}}

# From `low` to `high`, both included.
proc random_int {low high} {expr {$low + entier(rand() * ($high - $low + 1))}}

proc random_choice {items} {lindex $items [random_int 0 [expr {[llength $items] - 1}]]}

proc random_bytes {count} {binary format c* [lmap - [lrepeat $count {}] {random_int 0 255}]}
