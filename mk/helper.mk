# smaltid-codec, the sandbox's program. It shares the daemon's objects, but for those that lead to CUDA.

HELPER_SHARED := $(filter-out %_cuda.c,$(filter %.c,$(filter kernels/base/% kernels/runtime/% \
    kernels/primitives/% kernels/codecs/% server/base/% server/codecs/% server/sandbox/%,$(SOURCES))))
HELPER_ANEW := $(shell grep -lE 'SM_(IF|WITH)_CUDA' $(HELPER_SHARED))
HELPER_OBJECTS := $(patsubst %,$(OBJ)/%.o,$(wildcard server/sandbox/helper/*.c)) $(OBJ)/helper.a
# libjxl is optional. This is looked for only once the packages are installed.
JXL_LIBRARIES = $(shell $(CC) $(CPPFLAGS) -E -include jxl/decode.h -xc /dev/null >/dev/null 2>&1 && echo -ljxl -ljxl_threads)
LINK_HELPER = $(filter-out -lcudart_static %sm_warm,$(LINK)) -lseccomp $(JXL_LIBRARIES)

$(OBJ)/helper/%.c.o: %.c $(OBJ)/commands
	@mkdir -p $(@D) && echo 'CC $<'
	@$(COMPILE_C) -USM_WITH_CUDA -MMD -MP -c $< -o $@

$(OBJ)/helper.a: $(patsubst %,$(OBJ)/%.o,$(filter-out $(HELPER_ANEW),$(HELPER_SHARED))) \
                 $(HELPER_ANEW:%=$(OBJ)/helper/%.o)
	@rm -f $@ && $(AR) qcs $@ $^

$(BIN)/smaltid-codec: $(HELPER_OBJECTS)
	@echo 'LD $@'
	@$(LINK_HELPER)

$(BIN)/smaltid: | $(BIN)/smaltid-codec
