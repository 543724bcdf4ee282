# What runs on the target's Linux: the module's source.

DIST += dist/linux-module

dist/linux-module: $(addprefix tools/linux-module/,Kbuild Makefile dkms.conf) \
		$(filter-out %.mod.c,$(wildcard tools/linux-module/*.[ch]))
	rm -rf $@
	install -D -m 644 -t $@ $^
