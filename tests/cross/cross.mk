# make test-arm      build for 64-bit Arm Linux, and test under qemu-user
# make test-windows  build for Windows with MinGW-w64, and test under Wine
# make check-macos   compile and link for macOS with Zig's Clang; nothing is run
#
# These need a Debian system. Each builds into build/<platform>, with its libraries in prefix/.

.PHONY: test-arm test-windows check-macos test-emulated

prefix_of = build/$(1)/prefix
cross_make = $(MAKE) $(SUBMAKE_FLAGS) BUILD=build/$(1) $(TOOLS_$(1)) \
	CPPFLAGS='-isystem $(call prefix_of,$(1))/include' LDFLAGS=-L$(call prefix_of,$(1))/lib

TOOLS_arm := CC='$(LAUNCHER) aarch64-linux-gnu-gcc' AR=aarch64-linux-gnu-ar \
	OBJCOPY=aarch64-linux-gnu-objcopy
TOOLS_windows := CC='$(LAUNCHER) x86_64-w64-mingw32-gcc-posix' AR=x86_64-w64-mingw32-ar
ZIG = $(abspath $(call python,macos)) -m ziglang
TOOLS_macos = CC='$(ZIG) cc -target aarch64-macos' AR='$(ZIG) ar' TARGET=arm64-apple-darwin

LIBRARIES_arm = unpack $(@D) arm64
LIBRARIES_windows = compile $(@D) sqlite3.exe
LIBRARIES_macos = compile $(@D)

build/%/prefix/ready: tests/cross/libraries.sh
	@$(PACKAGES) install $*
	$(TOOLS_$*) sh $< $(LIBRARIES_$*)
	@touch $@

build/macos/prefix/ready: | $(call environment,macos)

QEMU := qemu-aarch64 -L /usr/aarch64-linux-gnu \
	-E LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:$(abspath $(call prefix_of,arm))/lib

# Neoverse N1 has little beyond dot products, so a later instruction would fault. Cortex-A72 lacks
# even those, and must be given the portable kernels. The scheduler's test takes minutes, and then
# qemu 7.2 aborts when the child of its fork() starts a thread.
test-arm: build/arm/prefix/ready
	@$(call cross_make,arm) test-emulated EMULATOR='$(QEMU) -cpu neoverse-n1' EMULATED_KERNELS=neon \
	    LEFT_OUT=tests/unit/scheduler_test.c
	@$(QEMU) -cpu cortex-a72 build/arm/tests/unit/sums_test

# A server that stays up spares each program Wine's start-up.
test-windows: export WINEPREFIX := $(abspath build/windows/wine)
test-windows: export WINEDEBUG := -all
test-windows: build/windows/prefix/ready
	@mkdir -p $(WINEPREFIX) && wineserver --persistent=600 && wineboot --init >/dev/null 2>&1
	@trap 'wineserver --kill' EXIT; \
	    $(call cross_make,windows) test-emulated EMULATOR=wine EMULATED_KERNELS=avx

check-macos: build/macos/prefix/ready
	@$(call cross_make,macos) build/macos/waste0.dylib build/macos/libwaste.a

test-emulated: $(EXTENSION) $(BUILD)/libwaste.a test-c
	WASTE_BUILD=$(BUILD) WASTE_SHELL='$(EMULATOR) $(BUILD)/prefix/bin/sqlite3$(EXE)' \
	    $(call python,test) -m pytest tests/test_families.py tests/test_platform.py \
	    -k '$(EMULATED_KERNELS) or test_platform' $(PYTEST_FLAGS)
