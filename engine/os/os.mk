# What depends on the system that $(CC) compiles for: sources, flags and the names of outputs.
TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
SYSTEM := $(if $(findstring mingw,$(TARGET)),windows,$(if $(findstring apple,$(TARGET)),macos,linux))
LIBRARY_NAMES := -ljansson -lpcre2-8 -lutf8proc -ldeflate

ifeq ($(SYSTEM),linux)
SYSTEM_FOLDERS := engine/os/posix engine/os/linux
EXTENSION := $(BUILD)/waste0.so
LIBRARIES := -Wl,-Bstatic $(LIBRARY_NAMES) -Wl,-Bdynamic -lm
# As it is on every other platform of ours.
ALL_CFLAGS += $(if $(filter aarch64-%,$(TARGET)),-fsigned-char)
endif

ifeq ($(SYSTEM),macos)
SYSTEM_FOLDERS := engine/os/posix engine/os/macos
EXTENSION := $(BUILD)/waste0.dylib
LIBRARIES := $(LIBRARY_NAMES)
# Homebrew's SQLite goes first, because the system's is built without extensions.
BREW := $(shell brew --prefix 2>/dev/null)
override CPPFLAGS += $(if $(BREW),-isystem $(BREW)/opt/sqlite/include -isystem $(BREW)/include)
ALL_LDFLAGS += $(if $(BREW),-L$(BREW)/lib)
endif

ifeq ($(SYSTEM),windows)
SYSTEM_FOLDERS := engine/os/windows
EXTENSION := $(BUILD)/waste0.dll
EXE := .exe
LIBRARIES := -static $(LIBRARY_NAMES)
# _GNU_SOURCE selects MinGW's own printf(), so formats are checked by its rules, not Microsoft's.
SOURCE_FLAGS += -D__printf__=__gnu_printf__ -D_FILE_OFFSET_BITS=64 \
	-DPCRE2_STATIC -DUTF8PROC_STATIC
# GCC spills AVX registers with aligned moves to a stack that it does not align here (bug 54412).
ALL_CFLAGS += -Wa,-muse-unaligned-vector-move
endif
