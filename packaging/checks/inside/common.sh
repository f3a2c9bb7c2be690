# shellcheck shell=bash
# Shared by the scripts that deb-install runs in its scratch system.
set -euo pipefail
[[ -d /check/source ]] || { echo "only for packaging/checks/deb-install" >&2 && exit 2; }
export DEBIAN_FRONTEND=noninteractive

# expect WHAT WANT GOT
expect() { [[ $2 = "$3" ]] || { printf '%s:\nwant %s\ngot  %s\n' "$@" >&2 && exit 1; }; }

# eventually WANT COMMAND...
eventually() {
    for _ in {1..300}; do
        [[ $("${@:2}" 2>&1) != "$1" ]] || return 0
        sleep 0.2
    done
    expect "${*:2}" "$1" "$("${@:2}" 2>&1)"
}

apt_get() { apt-get -qq -y -o Dpkg::Options::=--force-confold "$@" >/tmp/apt.log 2>&1 || { cat /tmp/apt.log && exit 1; }; }

# No init runs here, so the packages' scripts cannot start or stop the service themselves.
start() {
    /etc/init.d/redis-server start >/dev/null
    eventually PONG redis-cli PING
}

stop() { /etc/init.d/redis-server stop >/dev/null; }

is_freshet() { if [[ $(redis-cli INFO server) = *freshet_version* ]]; then echo yes; else echo no; fi; }

service_state() {
    systemctl is-enabled redis-server.service 2>/dev/null || true
    find /etc/rc2.d /etc/systemd/system -name '*redis*' | sort
    stat -c '%A %U:%G' /etc/redis/redis.conf /etc/init.d/redis-server
    dpkg-statoverride --list /etc/redis/redis.conf
}
