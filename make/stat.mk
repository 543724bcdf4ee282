# The guests of `pmuctl stat`'s tests.

GUESTS += target/guests/stat/work-arm64 target/guests/stat/work-armhf

target/guests/stat/work-%: tests/support/guests/stat/work.c
	@mkdir -p $(@D)
	$(if $(filter arm64,$*),$(PMUCTL_CC_aarch64),$(PMUCTL_CC_armv7)) $(PMUCTL_GUEST_CFLAGS) -pthread -o $@ $<
