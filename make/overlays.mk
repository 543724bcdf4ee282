# Device-tree overlays, compiled and as source, and the U-Boot script that applies them by hand.
# The compiled ones are checked in, since the command carries them and `cargo install` must not need dtc.

DIST += dist/overlays

dist/overlays: $(wildcard boards/overlays/*)
	rm -rf $@
	install -D --mode=644 --target-directory=$@ $^

# Run it after changing a source.
.PHONY: overlays
overlays:
	for source in boards/overlays/*.dtso; do dtc -I dts -O dtb -o "$${source%.dtso}.dtbo" "$$source" || exit; done
