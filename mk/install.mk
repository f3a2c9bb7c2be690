# Installation and the source tarball.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include/freshet
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/freshet

install: $(SERVER) ## install the server and redis-sentinel, their man pages and sample configs under PREFIX
	install -D -m 755 $(SERVER) "$(DESTDIR)$(BINDIR)/redis-server"
	ln -sf redis-server "$(DESTDIR)$(BINDIR)/redis-sentinel"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" packaging/redis-server.1 packaging/redis-sentinel.1
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" src/module/redismodule.h
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" redis.conf sentinel.conf

uninstall: ## remove what install put there
	rm -f "$(DESTDIR)$(BINDIR)/redis-server" "$(DESTDIR)$(MANDIR)/man1/redis-server.1" "$(DESTDIR)$(DOCDIR)/redis.conf"
	rm -f "$(DESTDIR)$(BINDIR)/redis-sentinel" "$(DESTDIR)$(MANDIR)/man1/redis-sentinel.1" "$(DESTDIR)$(DOCDIR)/sentinel.conf"
	rm -f "$(DESTDIR)$(INCLUDEDIR)/redismodule.h"
	[ ! -d "$(DESTDIR)$(INCLUDEDIR)" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(INCLUDEDIR)"
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DOCDIR)"

DIST_FILES := $(wildcard Makefile Containerfile COPYING README.md 00-RELEASENOTES redis.conf sentinel.conf .ci .clang-format .clang-tidy \
	.gitattributes .gitignore setup.cfg debian deps docs examples mk packaging patches src tests)

dist: ## write build/freshet-VERSION.tar.gz; the same tree always gives the same bytes
	@mkdir -p build
	tar --create --file build/freshet-$(VERSION).tar.gz --use-compress-program 'gzip -9n' \
		--transform 's,^,freshet-$(VERSION)/,S' --exclude-vcs-ignores --exclude src/redis-server --exclude node_modules \
		--exclude src/redis-sentinel --exclude __pycache__ --sort name --owner 0 --group 0 --numeric-owner --mode go=u,go-w \
		--mtime "$$(sed -n '/^ -- /{s/.*>  //p;q}' debian/changelog)" $(DIST_FILES)

.PHONY: install uninstall dist
