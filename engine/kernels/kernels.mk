# Each kernel set is one source file, compiled for its own instructions and chosen at run time.
KERNEL_TARGET := $(shell $(CC) -dumpmachine)
KERNEL_SET_SOURCES := engine/kernels/portable/set.c

ifneq ($(filter x86_64-%,$(KERNEL_TARGET)),)
KERNEL_SET_SOURCES += engine/kernels/avx2/set.c engine/kernels/avx512/set.c \
	engine/kernels/avx512vbmi/set.c
endif

KERNEL_FLAGS_avx2 := -mavx2 -mfma -mf16c
KERNEL_FLAGS_avx512 := $(KERNEL_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
KERNEL_FLAGS_avx512vbmi := $(KERNEL_FLAGS_avx512) -mavx512vbmi

$(BUILD)/engine/kernels/%: ALL_CFLAGS += $(KERNEL_FLAGS_$(notdir $(@D)))
