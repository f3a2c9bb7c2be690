# Builds src/redis-server. Objects go to $(BUILD), so several flavours can stand side by side.

BUILD ?= build/default
SERVER ?= src/redis-server
MALLOC ?= jemalloc
CFLAGS ?= -O2 -g

OWN_CPPFLAGS := -Isrc -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(shell pkg-config --cflags lua5.1 liblzf) -DHAVE_ISAL
OWN_CFLAGS := -std=c11 -Wall -Wextra -pthread
LIBS := $(shell pkg-config --libs lua5.1 liblzf libmd) -lisal -lm
ifeq ($(MALLOC),jemalloc)
OWN_CPPFLAGS += -DUSE_JEMALLOC
LIBS += -ljemalloc
endif

SOURCES := $(wildcard src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
LIBRARY := $(BUILD)/libfreshet.a
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

all: $(SERVER)

$(SERVER): $(OBJECTS)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) -rdynamic -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out %/main.o,$(OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(UNIT_TESTS): %: %.o $(LIBRARY)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

clean:
	rm -rf build $(SERVER)

-include mk/*.mk

.PHONY: all clean
-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d)
