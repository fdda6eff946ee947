# Installing, and the Debian package.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
PLACES = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' SYSCONFDIR='$(SYSCONFDIR)'

# `make SURF=0; sudo make install` must not compile again, as root and with the default switches.
PRODUCTS := $(BIN)/smaltid $(BIN)/smaltid-codec $(CLIENT_OUTPUTS)
MUST_BUILD := $(filter-out $(wildcard $(PRODUCTS)),$(PRODUCTS)) $(filter all,$(MAKECMDGOALS)) \
              $(filter command,$(foreach v,CUDA CUDA_ARCH SURF CC CFLAGS,$(origin $v)))

PACKAGES += $(filter deb,$(MAKECMDGOALS))

.PHONY: install uninstall deb
install: $(if $(strip $(MUST_BUILD)),all)
	@$(PLACES) tools/install put $(BUILD) $(VERSION)

uninstall:
	@$(PLACES) tools/install remove

deb: all
	@tools/make-deb $(BUILD) $(VERSION) $(BUILD)
