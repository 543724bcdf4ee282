# Programs for the guests of the tests of `pmuctl run`.

RUN_SOURCE := tests/support/guests/run
RUN_CFLAGS := -std=gnu2x -O2 -Wall -Wextra -Werror -s
RUN_CC_arm64 := aarch64-linux-gnu-gcc -static
RUN_CC_dynamic := aarch64-linux-gnu-gcc
RUN_CC_arm := arm-linux-gnueabihf-gcc -static -marm
RUN_CC_thumb := arm-linux-gnueabihf-gcc -mthumb
RUN_GUESTS := $(addprefix target/guests/run/,kinds-arm64 kinds-dynamic kinds-arm kinds-thumb hinder-arm64 hinder-arm host)
GUESTS += $(RUN_GUESTS)

target/guests/run/kinds-%: $(RUN_SOURCE)/kinds.c tests/support/guests/linux/pmu.h
	@mkdir -p $(@D)
	$(RUN_CC_$*) $(RUN_CFLAGS) -o $@ $<

target/guests/run/hinder-%: $(RUN_SOURCE)/hinder.c
	@mkdir -p $(@D)
	$(RUN_CC_$*) $(RUN_CFLAGS) -o $@ $<

target/guests/run/host: $(RUN_SOURCE)/host.c
	@mkdir -p $(@D)
	$(RUN_CC_arm64) $(RUN_CFLAGS) -o $@ $<

.PHONY: run-guests
run-guests: $(RUN_GUESTS)
