# Built with rpmbuild on Debian 12. It has not been tried on RHEL or Fedora.

%bcond_without check
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
# Crash reports name functions from the symbol table, so only the debug sections are stripped.
%global _find_debuginfo_opts -g
%undefine _include_minidebuginfo
%global swap_notes /run/freshet-swap
%global make_options PREFIX=%{_prefix} MANDIR=%{_mandir} DOCDIR=%{_docdir}/%{name} ISAL=yes V=1 \\\
    CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}"

Name:           freshet
Version:        2.0.0
Release:        1%{?dist}
Summary:        Drop-in replacement for the Redis 5.0 server, with reliable streams
License:        BSD-3-Clause
Source0:        freshet-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc make pkgconfig systemd-rpm-macros
BuildRequires:  compat-lua-devel isa-l-devel jemalloc-devel liblzf-devel libmd-devel libmicrohttpd-devel libzstd-devel lz4-devel openssl-devel xxhash-devel
%if %{with check}
BuildRequires:  hiredis-devel iproute libcmocka-devel nftables openssl python3 tcl tcltls util-linux /usr/bin/redis-cli
%endif
Requires(pre):  shadow-utils
Requires:       util-linux
# Loaded at run time, so rpmbuild does not see it.
Requires:       libmicrohttpd.so.12()(64bit)
# The redis package has /usr/bin/redis-server too, beside redis-cli.
Conflicts:      redis

%description
Freshet is an in-memory data store that speaks the protocol of Redis 5.0 and
uses its configuration, data files and replication. Its streams and consumer
groups stay correct through crashes, trimming and failover. It is an independent
implementation, not affiliated with Redis.

%prep
%setup -q

%build
make %{?_smp_mflags} %{make_options}

%install
make install DESTDIR=%{buildroot} %{make_options}
cp -r 00-RELEASENOTES README.md docs %{buildroot}%{_docdir}/%{name}/
packaging/install-service %{buildroot} %{_unitdir} redis /var/log/redis/redis.log
packaging/install-service %{buildroot} %{_unitdir} redis-sentinel /var/log/redis/sentinel.log
install -D packaging/preflight %{buildroot}%{_datadir}/%{name}/preflight
mkdir -p %{buildroot}/var/lib/redis %{buildroot}/var/log/redis

%if %{with check}
%check
make %{?_smp_mflags} check %{make_options}
%endif

%pre
getent group redis >/dev/null || groupadd --system redis
getent passwd redis >/dev/null || useradd --system --gid redis --home-dir /var/lib/redis --shell /sbin/nologin redis
# Erasing the redis package, later in a swap, stops and disables the services. Note their state.
if [ "$1" = 1 ] && [ -e /etc/redis/redis.conf ]; then
    mkdir -p %{swap_notes}
    for unit in redis redis-sentinel; do
        for state in enabled active; do
            if systemctl --quiet is-$state $unit 2>/dev/null; then touch %{swap_notes}/$unit.$state; fi
        done
    done
fi

%post
%{?systemd_post:%systemd_post redis.service redis-sentinel.service}

%preun
%{?systemd_preun:%systemd_preun redis.service redis-sentinel.service}

%postun
%{?systemd_postun:%systemd_postun redis.service redis-sentinel.service}

%posttrans
status=0
# take_over UNIT PROGRAM CONFIG: a server that still runs is restarted only if the new one would start.
take_over() {
    [ ! -e %{swap_notes}/$1.enabled ] || systemctl --quiet enable $1
    if systemctl --quiet is-active $1 2>/dev/null; then
        %{_datadir}/%{name}/preflight %{_bindir}/$2 /etc/redis/$3 && systemctl restart $1
    elif [ -e %{swap_notes}/$1.active ]; then
        systemctl start $1
    fi
}
[ ! -d /run/systemd/system ] || systemctl daemon-reload
take_over redis redis-server redis.conf || status=1
take_over redis-sentinel redis-sentinel sentinel.conf || status=1
rm -rf %{swap_notes}
exit $status

%files
%license COPYING
%doc %{_docdir}/%{name}
%{_bindir}/redis-server
%{_bindir}/redis-sentinel
%{_includedir}/freshet
%{_datadir}/%{name}
%{_mandir}/man1/redis-server.1*
%{_mandir}/man1/redis-sentinel.1*
%{_unitdir}/redis.service
%{_unitdir}/redis@.service
%{_unitdir}/redis-sentinel.service
%{_unitdir}/redis-sentinel@.service
%config(noreplace) /etc/logrotate.d/redis
%config(noreplace) /etc/logrotate.d/redis-sentinel
%dir %attr(0750, redis, root) /etc/redis
%config(noreplace) %attr(0640, redis, root) /etc/redis/redis.conf
%config(noreplace) %attr(0640, redis, root) /etc/redis/sentinel.conf
%dir %attr(0750, redis, redis) /var/lib/redis
%dir %attr(0750, redis, redis) /var/log/redis

%changelog
* Thu Dec 31 2026 The Freshet authors - 2.0.0-1
- Some defaults have changed. 00-RELEASENOTES has the upgrade steps.

* Fri Dec 25 2026 The Freshet authors - 1.0.0-1
- First release.
