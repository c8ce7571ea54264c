# make install    the command, the libraries, their headers and waste.pc, under $(DESTDIR)$(PREFIX)
# make uninstall  remove them

.PHONY: install uninstall

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
INSTALL ?= install

PUBLIC_HEADERS := engine/waste.h ext/waste_sqlite.h
PUBLIC_LIBRARIES := $(EXTENSION) $(BUILD)/libwaste.a
# Only on Linux does libwaste.a hold the libraries that it uses.
PC_LIBRARIES = $(if $(filter linux,$(SYSTEM)),-pthread -lm,$(ALL_LDFLAGS) $(LIBRARIES))
PC_FILE = $(DESTDIR)$(LIBDIR)/pkgconfig/waste.pc

# pkg-config splits flags at spaces, and --define-prefix moves only what is under ${prefix}.
pc_path = $(subst $() ,\ ,$(subst ^,,$(subst ^$(PREFIX)/,$${prefix}/,^$(1))))

install: all
	$(INSTALL) -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL) -m 755 $(BUILD)/waste '$(DESTDIR)$(BINDIR)'
	$(INSTALL) -m 644 $(PUBLIC_LIBRARIES) '$(DESTDIR)$(LIBDIR)'
	$(INSTALL) -m 644 $(PUBLIC_HEADERS) '$(DESTDIR)$(INCLUDEDIR)'
	@printf '%s\n' 'prefix=$(call pc_path,$(PREFIX))' 'libdir=$(call pc_path,$(LIBDIR))' \
	    'includedir=$(call pc_path,$(INCLUDEDIR))' 'extension=$${libdir}/$(notdir $(EXTENSION))' \
	    '' 'Name: waste' 'Description: Language models inside SQLite, streamed from disk' \
	    "Version: $$(sed -n 's/^#define WASTE_VERSION "\(.*\)"/\1/p' engine/waste.h)" \
	    'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -lwaste $(PC_LIBRARIES)' > '$(PC_FILE)'
	@chmod 644 '$(PC_FILE)'

uninstall:
	$(RM) '$(DESTDIR)$(BINDIR)/waste' '$(PC_FILE)' \
	    $(foreach file,$(notdir $(PUBLIC_LIBRARIES)),'$(DESTDIR)$(LIBDIR)/$(file)') \
	    $(foreach file,$(notdir $(PUBLIC_HEADERS)),'$(DESTDIR)$(INCLUDEDIR)/$(file)')
