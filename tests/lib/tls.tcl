# Certificates made for the run, and connections under TLS.

proc server_has_tls {} {expr {![catch {exec ldd $::options(server)} libraries] && [string match *libssl* $libraries]}}

# The path, less .crt and .key, of a certificate with that common name. An authority is its own issuer.
proc certificate {name {issuer authority}} {
    set path $::scope::scratch/certificates/$issuer/$name
    if {[file exists $path.crt]} {return $path}
    if {![server_has_tls]} {skip "the server was built without TLS"}
    set signer [if {$name ne $issuer} {list -CA [certificate $issuer $issuer].crt -CAkey [certificate $issuer $issuer].key}]
    file mkdir [file dirname $path]
    exec openssl req -x509 {*}$signer -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=$name \
        -keyout $path.key -out $path.crt 2>@1
    return $path
}

proc tls_file_flags {{name server} {issuer authority}} {
    list --tls-cert-file [certificate $name $issuer].crt --tls-key-file [certificate $name $issuer].key \
        --tls-ca-cert-file [certificate authority].crt
}

# Without a callback, the package prints every error. For `verify`, this keeps OpenSSL's verdict.
proc tls_event {event args} {expr {$event eq "verify" ? [lindex $args 3] : 1}}

# Puts a channel under TLS, with the options of tls::import. The handshake is left for the first read or write.
proc secure {channel args} {
    set ::env(SSL_CERT_FILE) /dev/null ;# or each connection would read all the system's authorities
    package require tls
    tls::import $channel {*}[dict merge [list -cafile [certificate authority].crt -require 1 -command tls_event \
        -certfile [certificate client].crt -keyfile [certificate client].key] $args]
    return $channel
}

proc open_socket {host port tls} {
    set channel [socket $host $port]
    if {$tls} {secure $channel}
    return $channel
}

# A connection whose handshake has ended. A failed one is thrown.
proc connect_tls {port args} {
    set channel [secure [socket 127.0.0.1 $port] {*}$args]
    if {[catch {tls::handshake $channel} problem]} {
        catch {close $channel}
        throw HANDSHAKE $problem
    }
    set client [Client new $channel]
    defer $client destroy
    return $client
}
