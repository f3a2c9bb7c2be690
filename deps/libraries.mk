# Finds the system libraries. Sets LIBRARY_CPPFLAGS, LIBS, BUILD_PACKAGES (the groups of packages.tsv that a build needs)
# and LEFT_OUT (the sources that it does not).

PKG_CONFIG ?= pkg-config
pkg = $(shell $(PKG_CONFIG) $(1) 2>/dev/null)

PROBE_ENV = CC=$(call quote,$(CC) $(CPPFLAGS)) PKG_CONFIG=$(call quote,$(PKG_CONFIG))
CHECK_PACKAGES = $(PROBE_ENV) deps/packages check
INSTALL_PACKAGES = $(PROBE_ENV) deps/packages install

LUA := $(firstword $(foreach name,lua5.1 lua-5.1 lua51,$(if $(call pkg,--modversion $(name)),$(name))))
LIBRARY_CPPFLAGS := $(call pkg,--cflags $(LUA)) $(call pkg,--cflags liblzf)
LIBS := $(call pkg,--libs $(LUA)) $(or $(call pkg,--libs liblzf),-llzf) -lmd -lxxhash -llz4 -lzstd -ldl -lm
BUILD_PACKAGES := build

ifeq ($(MALLOC),jemalloc)
LIBRARY_CPPFLAGS += -DUSE_JEMALLOC
LIBS += -ljemalloc
BUILD_PACKAGES += jemalloc
else ifneq ($(MALLOC),libc)
$(error MALLOC must be jemalloc or libc, not '$(MALLOC)')
endif

ifeq ($(BUILD_TLS),yes)
LIBRARY_CPPFLAGS += $(call pkg,--cflags openssl)
LIBS += $(or $(call pkg,--libs openssl),-lssl -lcrypto)
BUILD_PACKAGES += tls
LEFT_OUT := src/wire/no_tls/%
else ifeq ($(BUILD_TLS),no)
LEFT_OUT := src/wire/openssl/%
else
$(error BUILD_TLS must be yes or no, not '$(BUILD_TLS)')
endif

# isa-l makes CRC-64 several times faster. It is used if the compiler can link it.
ifndef ISAL
ISAL := $(shell echo 'int main(void) { return 0; }' | \
	$(CC) $(CPPFLAGS) $(LDFLAGS) -include isa-l/crc64.h -x c -o /dev/null - -lisal 2>/dev/null && echo yes || echo no)
endif
ifeq ($(ISAL),yes)
LIBRARY_CPPFLAGS += -DHAVE_ISAL
LIBS += -lisal
BUILD_PACKAGES += optional
else ifneq ($(ISAL),no)
$(error ISAL must be yes or no, not '$(ISAL)')
endif
