# The Python package. One wheel holds the library for each kind of Arm Linux, and installs anywhere.

PYTHON_SOURCE := crates/counters-c/python
WHEEL := dist/python/pmuboot-$(VERSION)-py3-none-any.whl
WHEEL_FILES := target/wheel
WHEEL_INFO := $(WHEEL_FILES)/pmuboot-$(VERSION).dist-info
DIST += $(WHEEL)

WHEEL_TARGET_aarch64 := aarch64-unknown-linux-gnu
WHEEL_TARGET_armv7 := armv7-unknown-linux-gnueabihf
WHEEL_TARGET_armv6 := arm-unknown-linux-gnueabihf
WHEEL_CC_aarch64 := aarch64-linux-gnu-gcc
WHEEL_CC_armv7 := arm-linux-gnueabihf-gcc
WHEEL_CC_armv6 := arm-linux-gnueabihf-gcc -marm -march=armv6+fp
WHEEL_ARCHES := aarch64 armv7 armv6
WHEEL_LIBRARIES := $(WHEEL_ARCHES:%=target/python/libpmuboot-%.so)

.PHONY: wheel
wheel: $(WHEEL)

$(foreach arch,$(WHEEL_ARCHES),$(eval \
	target/python/libpmuboot-$(arch).so: dist/lib/$(WHEEL_TARGET_$(arch))/libpmuboot.a))
$(WHEEL_LIBRARIES): target/python/libpmuboot-%.so: $(PYTHON_SOURCE)/calls.c dist/include/pmuboot.h
	@mkdir -p $(@D)
	$(WHEEL_CC_$*) -O2 -Wall -Wextra -Werror -fPIC -Idist/include $< -o $@ $(call shared_library,$(filter %.a,$^))

$(WHEEL): $(WHEEL_LIBRARIES) $(wildcard $(addprefix $(PYTHON_SOURCE)/,pmuboot/*.py WHEEL METADATA.in))
	rm -rf $(WHEEL_FILES) $(@D) && mkdir -p $(@D)
	install -D -m 644 -t $(WHEEL_FILES)/pmuboot $(filter %.so %.py,$^) $(PYTHON_SOURCE)/pmuboot/py.typed
	install -D -m 644 -t $(WHEEL_INFO) $(PYTHON_SOURCE)/WHEEL LICENSE-*
	sed 's/@VERSION@/$(VERSION)/' $(PYTHON_SOURCE)/METADATA.in | install -m 644 /dev/stdin $(WHEEL_INFO)/METADATA
	python3 $(PYTHON_SOURCE)/pack.py $(WHEEL_FILES) $@
