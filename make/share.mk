# Programs for the guests of the tests and benchmarks of `--share`.

SHARE_SOURCE := tests/support/guests/share
SHARE_HEADERS := $(SHARE_SOURCE)/sharing.h tests/support/guests/linux/pmu.h
SHARE_CFLAGS := -std=gnu2x -O2 -Wall -Wextra -Werror -static -s
SHARE_CC_arm64 := aarch64-linux-gnu-gcc
SHARE_CC_arm := arm-linux-gnueabihf-gcc -marm
SHARE_CC_thumb := arm-linux-gnueabihf-gcc -mthumb
SHARE_GUESTS := $(addprefix target/guests/share/,raw-arm64 raw-arm raw-thumb costs)
SHARE_GUESTS += target/guests/linux/lossy-psci.bin
GUESTS += $(SHARE_GUESTS)

target/guests/share/raw-%: $(SHARE_SOURCE)/raw.c $(SHARE_HEADERS)
	@mkdir -p $(@D)
	$(SHARE_CC_$*) $(SHARE_CFLAGS) -o $@ $<

target/guests/share/costs: $(SHARE_SOURCE)/costs.c $(SHARE_HEADERS)
	@mkdir -p $(@D)
	$(SHARE_CC_arm64) $(SHARE_CFLAGS) -o $@ $<

.PHONY: share-guests
share-guests: $(SHARE_GUESTS)
