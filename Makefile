# Builds src/redis-server. `make help` lists the targets; docs/packaging.md describes the variables.

# Objects go to $(BUILD), so several flavours can stand side by side.
BUILD ?= build/default
SERVER ?= src/redis-server
MALLOC ?= jemalloc
BUILD_TLS ?= yes
CFLAGS ?= -O2 -g -flto=auto

SENTINEL := $(dir $(SERVER))redis-sentinel

all: $(SERVER) $(SENTINEL) ## build the server

include deps/libraries.mk

VERSION := $(shell sed -n 's/.*define FRESHET_VERSION "\(.*\)"/\1/p' src/base/version.h)
OWN_CPPFLAGS := -Isrc -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(LIBRARY_CPPFLAGS)
# Without fused multiply-adds, arm64 computes the same scores and distances as x86-64.
OWN_CFLAGS := -std=c11 -Wall -Wextra -pthread -ffp-contract=off $(if $(WERROR),-Werror)
COMPILE = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS)
LINK = $(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS)

SOURCES := $(filter-out $(LEFT_OUT),$(sort $(wildcard src/*/*.c src/*/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

# $(call step,WHAT) starts a recipe line: it names the step, or with V=1 lets make show the command.
step = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '$(1) $@';))
quote = '$(subst ','\'',$(1))'
# $(call record,TEXT,COMMAND) runs the command and rewrites the target only when the text has changed.
record = @mkdir -p $(@D); text=$(call quote,$(1)); \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || { $(2) && printf '%s\n' "$$text" > $@; }

$(BUILD)/compile-flags: FORCE
	$(call record,$(COMPILE),$(CHECK_PACKAGES) $(BUILD_PACKAGES))

$(BUILD)/link-flags: FORCE
	$(call record,$(LINK) $(LIBS) $(SOURCES),:)

$(BUILD)/%.o: %.c $(BUILD)/compile-flags
	@mkdir -p $(@D)
	$(call step,CC  )$(COMPILE) -MMD -MP -c -o $@ $<

# It exports no symbol, since one would take the place of a module's own of the same name.
$(BUILD)/redis-server: $(OBJECTS) $(BUILD)/link-flags
	$(call step,LINK)$(LINK) -o $@ $(OBJECTS) $(LIBS)

ifneq ($(SERVER),$(BUILD)/redis-server)
$(SERVER): $(BUILD)/redis-server FORCE
	@cmp -s $< $@ || { cp $< $@.new && mv -f $@.new $@; }
endif

$(SENTINEL): | $(SERVER)
	@ln -sf $(notdir $(SERVER)) $@

run: ## install what is missing, build, and start the server (ARGS='--port 7000')
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional
	+@$(SUBMAKE) all
	$(abspath $(SERVER)) $(ARGS)

clean: ## remove everything that was built
	rm -rf build $(SERVER) $(SENTINEL)

help:
	@sed -n 's/^\([a-z0-9.%-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 18

# Runs make again on every processor, unless the caller has chosen how many jobs to run.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all run clean help FORCE
.DELETE_ON_ERROR:
.SUFFIXES:

include $(sort $(wildcard mk/*.mk))
-include $(OBJECTS:.o=.d)
