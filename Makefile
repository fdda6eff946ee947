# make          build smaltid, smalti and libsmalti in build/
# make run      build and start it
# make demo     make a mosaic of the samples, as build/mosaic.jpg
# make test     build and run every test
# make fuzz     fuzz every parser briefly
# make bench    time kernels and whole requests beside their peers
# make soak     200,000 mixed requests at 4 times the capacity; make kills: 100 of kill -9
# make test-cluster, test-manifests, bench-cluster   several replicas; see mk/cluster.mk
# make dist     pack a bundle that needs only the NVIDIA driver
# make install  install under PREFIX (/usr/local) and DESTDIR; make uninstall undoes it
# make deb      pack a Debian package
# make record-release   record what this version offers and stores, for tests/releases
# make docs     write the tables of docs/reference.md from the registry
# make lint     run the linters and the type checker
# make clean
#
# CUDA=0          build for the CPU alone; the default where there is no nvcc
# CUDA=emulated   run the kernels on the CPU, to test them without a GPU
# CUDA_ARCH=90    compile for these architectures only, which is much quicker
# SURF=0          leave out SURF, which is patented, so that match and align use SIFT
# SANITIZE=address,undefined or SANITIZE=thread
# BUILD=DIR       build elsewhere, to keep several of these side by side
# ARGS='...'      passed to smaltid by run, to pytest by test, to the benchmarks by bench

BUILD ?= build
BIN := $(BUILD)/bin
OBJ := $(BUILD)/obj

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.SECONDARY:

.PHONY: all run demo clean
all: $(BIN)/smaltid $(BIN)/smaltid-codec

include mk/compile.mk mk/helper.mk mk/client.mk mk/web.mk mk/tests.mk mk/fuzz.mk mk/cluster.mk mk/dist.mk \
        mk/install.mk mk/docs.mk

run: all
	@exec tools/run $(BIN)/smaltid $(ARGS)

demo: all
	python3 tools/demo.py $(BIN)/smaltid $(BUILD)/mosaic.jpg

clean:
	rm -rf $(BUILD)
