# Bundles that run on another machine without installing anything.

VERSION := $(shell sed -n 's/.*SM_VERSION "\(.*\)"/\1/p' server/version.h)
DIST := smalti-$(VERSION)-linux-$(shell uname -m)

.PHONY: dist kit
dist: $(BIN)/smaltid $(BIN)/smaltid-codec $(BIN)/smalti
	tools/bundle $(BUILD)/$(DIST) $^
	cp -r README.md LICENSE config docker docs samples $(BUILD)/$(DIST)
	tar -C $(BUILD) -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo 'Wrote $(BUILD)/$(DIST).tar.gz'

# The test and benchmark programs too, for a machine with a GPU and no compiler. heif-enc brings libheif.
kit: $(BIN)/smaltid $(BIN)/smaltid-codec $(BIN)/smalti $(TEST_PROGRAMS) $(BENCH_PROGRAMS)
	tools/bundle $(BUILD)/kit $^ $$(which wrk pngcheck djpeg cjpeg heif-enc cjxl djxl)
