# How the daemon is compiled and linked.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
NVCC_MAJOR := $(if $(NVCC),$(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\).*/\1/p'))
CUDA ?= $(if $(filter-out 9 10 11 12,$(NVCC_MAJOR)),1,0)
CUDA_ARCH ?= 75 80 90 100 120

# The project's flags are apart from CFLAGS and the like, which are the user's.
CFLAGS ?= -O3 -g1 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
CXXFLAGS ?= -O1 -g1
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
DEFINES := -I. -D_GNU_SOURCE -isystem /usr/include/postgresql
C_RULES := -std=c11 -ffp-contract=off -fno-math-errno -fno-trapping-math -Wpedantic -Wshadow -Wstrict-prototypes
INSTRUMENT := -pthread -fstack-protector-strong
LIBRARIES := -lmicrohttpd -lgnutls -ljansson -ljpeg -ldeflate -lwebp -lwebpdemux -lwebpmux -ltiff -lgif \
             -llcms2 -larchive -lz -lsqlite3 -lpq -lm -ldl

ifdef SANITIZE
CFLAGS := -O1 -g1
INSTRUMENT += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
ifeq ($(SANITIZE),thread)
# Watched, the loops over pixels are a hundred times slower. The code that shares out their rows is watched.
$(OBJ)/kernels/%_cpu.c.o: private CFLAGS := -O2 -g1 -ftree-vectorize -fno-sanitize=thread
endif

SOURCES := $(filter-out server/sandbox/helper/%,$(sort $(shell find kernels server -name '*.c' -o -name '*.cu')))

ifeq ($(SURF),0)
SOURCES := $(filter-out kernels/ops/keypoints/surf/%,$(SOURCES))
DEFINES += -DSM_WITHOUT_SURF
endif

ifeq ($(CUDA),0)
SOURCES := $(filter-out %.cu %_cuda.c kernels/runtime/cuda/%,$(SOURCES))
NOTICE := $(if $(filter file,$(origin CUDA)),No nvcc of CUDA 13 or later was found: )building for the CPU alone
else ifeq ($(CUDA),emulated)
SOURCES += $(wildcard tests/emulator/*.cpp)
DEFINES += -DSM_WITH_CUDA -Itests/emulator
LIBRARIES += -lstdc++ -lde265 -Wl,--wrap=sm_cuda_has_hevc,--wrap=sm_warm
# Switching between a block's threads is half of the emulator's work, and is no part of the product.
$(OBJ)/tests/emulator/grid.cpp.o: private CXXFLAGS += -O2 -fno-sanitize=all -fno-stack-protector
# No kernel calls libstdc++'s special functions, and reading them is half of a small file's time.
COMPILE_CU = $(CXX) -x c++ -std=c++17 -ffp-contract=off -fno-strict-aliasing $(DEFINES) $(WARNINGS) \
             -D_GLIBCXX_BITS_SPECFUN_H -Wno-unknown-pragmas -Wno-missing-field-initializers \
             $(INSTRUMENT) $(CXXFLAGS)
else
CUDA_HOME ?= $(realpath $(dir $(realpath $(NVCC)))..)
DEFINES += -DSM_WITH_CUDA -isystem $(CUDA_HOME)/include
LIBRARIES += -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/lib -lcudart_static -lrt -lstdc++
# $(call nvidia,NAME,HEADER) is the toolkit's folder, or where to fetch a library that it lacks.
nvidia = $(if $(wildcard $(CUDA_HOME)/include/$2),$(CUDA_HOME),build/nvidia/$1)
NPP := $(call nvidia,npp,nppi.h)
NVJPEG := $(call nvidia,nvjpeg,nvjpeg.h)
# Machine code serves only its own major version. For any other GPU the driver compiles the nearest older PTX.
TARGETS := $(foreach a,$(CUDA_ARCH),-gencode arch=compute_$a,code=sm_$a -gencode arch=compute_$a,code=compute_$a)
COMPILE_CU = $(NVCC) -std=c++17 -O3 --fmad=false --compress-mode=size --threads 2 $(TARGETS) \
             $(DEFINES) -Xcompiler -Wall $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS)
endif

COMPILE_C = $(CC) $(C_RULES) $(DEFINES) $(WARNINGS) $(INSTRUMENT) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(INSTRUMENT) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(LIBRARIES)
OBJECTS := $(patsubst %,$(OBJ)/%.o,$(filter-out server/main.c,$(SOURCES)))

# Changes when the commands do, so that other switches rebuild what they affect.
.PHONY: packages
$(OBJ)/commands: packages
	@mkdir -p $(OBJ) $(BIN)
	@echo '$(COMPILE_C) $(COMPILE_CU)' | cmp -s - $@ || \
	    { $(if $(NOTICE),echo '$(NOTICE)';) echo '$(COMPILE_C) $(COMPILE_CU)' > $@; }

packages:
	@tools/install-packages $(PACKAGES)
PACKAGES = build $(if $(filter test test-programs bench kit,$(MAKECMDGOALS)),test python) \
           $(filter bench dist,$(MAKECMDGOALS)) $(if $(filter kit,$(MAKECMDGOALS)),bench dist) \
           $(if $(filter demo docs soak kills,$(MAKECMDGOALS)),python) \
           $(if $(filter lint,$(MAKECMDGOALS)),lint test python)

build/nvidia/nvjpeg/include/nvjpeg.h: | packages
	@tools/fetch-nvidia build/nvidia/nvjpeg nvidia-nvjpeg==13.0.1.86

build/nvidia/npp/include/nppi.h: | packages
	@tools/fetch-nvidia build/nvidia/npp nvidia-npp==13.0.1.2

$(OBJ)/%.c.o: %.c $(OBJ)/commands
	@mkdir -p $(@D) && echo 'CC $<'
	@$(COMPILE_C) $(INCLUDES) -MMD -MP -c $< -o $@

$(OBJ)/%.cu.o: %.cu $(OBJ)/commands
	@mkdir -p $(@D) && echo 'CU $<'
	@$(COMPILE_CU) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

$(OBJ)/%.cpp.o: %.cpp $(OBJ)/commands
	@mkdir -p $(@D) && echo 'CXX $<'
	@$(COMPILE_CU) -MMD -MP -c $< -o $@

$(BIN)/smaltid: $(OBJ)/server/main.c.o $(OBJECTS)
	@echo 'LD $@'
	@$(LINK)

-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)
