# The fuzz targets of tests/fuzz, which are built apart from the daemon, with clang.
#
# make fuzz                              a short run of each, the same every time
# make fuzz-programs                     only builds them
# make fuzz-image                        of one
# make fuzz ARGS='-max_total_time=600'   any ARGS replace the seed and the count of runs

FUZZ := build/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_GOALS := $(addprefix fuzz-,$(FUZZ_NAMES))
FUZZ_CC ?= clang

PACKAGES += $(if $(filter fuzz fuzz-programs $(FUZZ_GOALS),$(MAKECMDGOALS)),fuzz python)

.PHONY: fuzz fuzz-programs $(FUZZ_GOALS)
ifneq ($(BUILD),$(FUZZ))

fuzz fuzz-programs $(FUZZ_GOALS): $(PYTHON_READY)
	@$(MAKE) BUILD=$(FUZZ) CC=$(FUZZ_CC) CUDA=0 SANITIZE=fuzzer-no-link,address,undefined $@

else

# A short run takes less time than optimising for it would.
CFLAGS := $(if $(ARGS),-O1,-O0) -gline-tables-only
WARNINGS += -Wno-unknown-pragmas -Wno-missing-field-initializers
# The depth of the stack varies from run to run, and would count as coverage.
INSTRUMENT += -fno-sanitize-coverage=stack-depth
# This check takes NULL + 0, as in a loop over an empty list, for a fault.
INSTRUMENT += -fno-sanitize=pointer-overflow
# In stb_image these only give a damaged file odd pixels. ASan still watches it.
$(OBJ)/server/codecs/stb.c.o: private INSTRUMENT += -fno-sanitize=shift-base,float-cast-overflow

FUZZ_SOURCES := $(filter-out server/main.c,$(SOURCES)) tests/support/jpeg_loops.c \
                server/sandbox/helper/items.c server/sandbox/helper/grid_pack.c \
                $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))
FUZZ_LIMITS := -max_len=8192 -timeout=10 -malloc_limit_mb=128
FUZZ_SHORT := -seed=1 -runs=5000 -reload=0

fuzz: $(FUZZ_GOALS)
fuzz-programs: $(FUZZ_NAMES:%=$(BIN)/fuzz_%) $(FUZZ)/seeds

# A longer run keeps what it learns in corpus/ for the next.
$(FUZZ_GOALS): CORPUS = $(if $(ARGS),$(FUZZ)/corpus/$*)
$(FUZZ_GOALS): fuzz-%: $(BIN)/fuzz_% $(FUZZ)/seeds
	@mkdir -p $(FUZZ)/logs $(FUZZ)/faults $(FUZZ)/seeds/$* $(CORPUS)
	@$(if $(ARGS),,rm -rf $(FUZZ)/short/$* && mkdir -p $(FUZZ)/short/$*)
	@$< $(FUZZ_LIMITS) -artifact_prefix=$(FUZZ)/faults/$*- $(or $(ARGS),$(FUZZ_SHORT)) \
	    $(or $(CORPUS),$(FUZZ)/short/$*) $(FUZZ)/seeds/$* > $(FUZZ)/logs/$* 2>&1 \
	    $(if $(wildcard tests/fuzz/found/$*),&& $< $(FUZZ_LIMITS) tests/fuzz/found/$*/* >> $(FUZZ)/logs/$* 2>&1) \
	    || { grep -v '^#[0-9]' $(FUZZ)/logs/$* | tail -n 100; exit 1; }
	@echo "FUZZ $*: $$(grep '^Done' $(FUZZ)/logs/$*)"

$(FUZZ)/seeds: tests/fuzz/seeds.py config/smaltid.conf
	@rm -rf $@ && $(PYTHON) -m tests.fuzz.seeds $@

# From an archive, a target takes only what it calls.
$(OBJ)/fuzz.a: $(FUZZ_SOURCES:%=$(OBJ)/%.o)
	@rm -f $@ && $(AR) qcs $@ $^

$(BIN)/fuzz_%: $(OBJ)/tests/fuzz/fuzz_%.c.o $(OBJ)/fuzz.a
	@echo 'LD $@'
	@$(LINK) -fsanitize=fuzzer -Wl,--wrap=sm_host_alloc,--undefined=fuzz_dirt

endif
