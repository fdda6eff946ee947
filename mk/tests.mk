# Tests, benchmarks and linters.

VENV ?= build/venv
PYTHON ?= $(VENV)/bin/python
PYTHON_READY := $(if $(filter $(VENV)/%,$(PYTHON)),$(VENV)/installed)

TEST_PROGRAMS := $(patsubst tests/unit/%.c,$(BIN)/%,$(wildcard tests/unit/test_*.c))
TEST_SUPPORT := $(patsubst %,$(OBJ)/%.o,$(wildcard tests/support/*.c))
TEST_PROGRAMS += $(BIN)/smaltid-codec-faulty
ifneq ($(CUDA),0)
TEST_PROGRAMS += $(BIN)/smaltid_faulty
endif
ifeq ($(CUDA),1)
BENCH_PROGRAMS := $(patsubst tests/bench/%.c,$(BIN)/%,$(wildcard tests/bench/bench_*.c))
$(BIN)/bench_kernels: $(OBJ)/tests/bench/npp_cuda.c.o
$(OBJ)/tests/bench/npp_cuda.c.o lint: $(NPP)/include/nppi.h
$(OBJ)/tests/bench/npp_cuda.c.o lint: INCLUDES += -isystem $(NPP)/include
$(BIN)/bench_codecs: $(OBJ)/tests/bench/nvjpeg_cuda.c.o
$(OBJ)/tests/bench/nvjpeg_cuda.c.o lint: $(NVJPEG)/include/nvjpeg.h
$(OBJ)/tests/bench/nvjpeg_cuda.c.o lint: INCLUDES += -isystem $(NVJPEG)/include
endif

.PHONY: test test-programs bench soak kills lint record-release
test-programs: $(BIN)/smaltid $(TEST_PROGRAMS)

test: test-programs $(PYTHON_READY)
	SMALTI_BIN=$(BIN) $(PYTHON) -m pytest -n auto --maxprocesses 4 $(ARGS)

bench: $(BIN)/smaltid $(BIN)/test_limits $(BENCH_PROGRAMS) $(PYTHON_READY)
	$(if $(PYTHON_READY),$(PYTHON) -m pip install --quiet --disable-pip-version-check pyvips pyvips-binary pyoxipng pybind11-pixelmatch)
	SMALTI_BIN=$(BIN) $(PYTHON) -m tests.bench $(ARGS)

soak kills: $(BIN)/smaltid $(PYTHON_READY)
	SMALTI_BIN=$(BIN) $(PYTHON) -m tests.endurance $@ $(ARGS)

PACKAGES += $(if $(filter record-release,$(MAKECMDGOALS)),python)
record-release: all servers $(PYTHON_READY)
	SMALTI_BIN=$(BIN) $(PYTHON) -m tests.releases.record client/include/smalti.h

lint: $(PYTHON_READY) | packages
	tools/lint $(PYTHON) $(C_RULES) $(DEFINES) $(INCLUDES)

$(BIN)/test_%: $(OBJ)/tests/unit/test_%.c.o $(TEST_SUPPORT) $(OBJECTS)
	@echo 'LD $@'
	@$(LINK) -lcmocka

# $(call wrap,NAMES) sends the calls of each to __wrap_NAME.
wrap = $(foreach name,$1,-Xlinker --wrap=$(name))

$(BIN)/test_scheduler: $(OBJ)/tests/unit/test_scheduler.c.o $(OBJ)/tests/unit/simulation.c.o \
        $(OBJ)/tests/support/rig.c.o \
        $(filter $(OBJ)/kernels/% %/scheduler.c.o %/queue.c.o %/places.c.o %/turns.c.o %/log.c.o \
                 %/runtime.cpp.o %/grid.cpp.o,$(OBJECTS))
	@echo 'LD $@'
	@$(LINK) -lcmocka $(call wrap,clock_gettime)

$(BIN)/test_limits: $(patsubst %,$(OBJ)/tests/unit/%.c.o,test_limits extremes meter) $(TEST_SUPPORT) $(OBJECTS)
	@echo 'LD $@'
	@$(LINK) $(call wrap,sm_is_cancelled sm_cancel_check sm_helper_take)

$(BIN)/smaltid_faulty: $(OBJ)/server/main.c.o $(patsubst %,$(OBJ)/%.o,$(wildcard tests/faulty/*.cu tests/faulty/*_cuda.c)) $(OBJECTS)
	@echo 'LD $@'
	@$(LINK) $(call wrap,sm_op_find cudaGetDeviceCount cudaGetDeviceProperties cudaMemPoolCreate \
	    cudaHostRegister cudaStreamCreateWithPriority)

$(BIN)/smaltid-codec-faulty: $(OBJ)/tests/faulty/helper.c.o $(HELPER_OBJECTS)
	@echo 'LD $@'
	@$(LINK_HELPER) $(call wrap,sm_jxl_probe sm_jxl_decode sm_confine)

$(BIN)/bench_%: $(OBJ)/tests/bench/bench_%.c.o $(TEST_SUPPORT) $(OBJECTS)
	@echo 'LD $@'
	@$(LINK)

$(VENV)/installed: tests/requirements.txt | packages
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
