# What the loader's tests start it from.

GUESTS += target/guests/linux/pi-stub.bin
GUESTS += target/guests/linux/snapshot

target/guests/linux/snapshot: tests/support/guests/linux/snapshot.c
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc -std=gnu2x -O2 -Wall -Wextra -Werror -static -s -o $@ $<
