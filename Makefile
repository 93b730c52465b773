# `make` builds build/weir. MODE=test builds build/test/ with sanitizers and crash points.
MODE ?= release
FOLDERS := core config state engine connectors daemon
PACKAGES := yaml-0.1 rdkafka sqlite3 libevent libevent_pthreads libpcre2-8 libutf8proc libxxhash liblz4

ifeq ($(MODE),release)
OUT := build
MODE_FLAGS := -O2 -g
else
OUT := build/$(MODE)
MODE_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -DWEIR_TEST_BUILD
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef \
	-Wno-format-nonliteral -Wno-missing-field-initializers
ALL_CFLAGS := -std=c11 -D_GNU_SOURCE -I. -pthread -ffp-contract=off $(MODE_FLAGS) $(WARNINGS) \
	$(shell pkg-config --cflags $(PACKAGES)) $(CFLAGS)
LIBS := $(shell pkg-config --libs $(PACKAGES)) -lm

SOURCES := $(filter-out daemon/main.c,$(shell find $(FOLDERS) -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(OUT)/obj/%.o)

$(OUT)/weir: $(OUT)/obj/daemon/main.o $(OUT)/libweir.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(OUT)/libweir.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(OUT)/obj/tests/unit/main.o $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(shell pkg-config --libs check)

.SECONDARY:
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
