# Device-tree overlays, compiled and as source, and the U-Boot script that applies them.

OVERLAY_SOURCES := $(wildcard boards/overlays/*)

DIST += dist/overlays

dist/overlays: $(OVERLAY_SOURCES)
	rm -rf $@
	install -D --mode=644 --target-directory=$@ $^
	for source in $@/*.dtso; do dtc -I dts -O dtb -o "$${source%.dtso}.dtbo" "$$source" || { rm -r $@; exit 1; }; done
