# Each kernel set is one source file, compiled for its own instructions and chosen at run time.
KERNEL_SET_SOURCES := engine/kernels/portable/set.c

ifneq ($(filter x86_64-%,$(TARGET)),)
KERNEL_SET_SOURCES += $(patsubst %,engine/kernels/%/set.c,avx2 avxvnni avx512 avx512vbmi)
endif
ifneq ($(filter aarch64-% arm64-%,$(TARGET)),)
KERNEL_SET_SOURCES += engine/kernels/neon/set.c
endif

KERNEL_FLAGS_avx2 := -mavx2 -mfma -mf16c
KERNEL_FLAGS_avxvnni := $(KERNEL_FLAGS_avx2)
KERNEL_FLAGS_avx512 := $(KERNEL_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
KERNEL_FLAGS_avx512vbmi := $(KERNEL_FLAGS_avx512) -mavx512vbmi
# Apple's targets have dot products by default. GCC's first scheduling pass hoists loads until the
# sums no longer fit in registers.
KERNEL_FLAGS_neon = $(if $(filter macos,$(SYSTEM)),,-march=armv8.2-a+dotprod) \
	$(if $(findstring clang,$(shell $(CC) --version)),,-fno-schedule-insns)

$(BUILD)/engine/kernels/%: ALL_CFLAGS += $(KERNEL_FLAGS_$(notdir $(@D)))
