# Several replicas: the servers that their tests start, and the checks that `make test` leaves out.
#
# make test-cluster      a longer run of tests/cluster's restarts and kills; ARGS is the rounds
# make test-manifests    the Kubernetes manifests and the compose file, by their own tools
# make bench-cluster     what requests cost PostgreSQL and HAProxy

KUBE_TOOLS ?= build/kubernetes

PACKAGES += $(if $(filter test-cluster test-manifests bench-cluster,$(MAKECMDGOALS)),python)
PACKAGES += $(if $(filter bench-cluster,$(MAKECMDGOALS)),bench)

.PHONY: servers test-cluster test-manifests bench-cluster
test test-cluster bench-cluster: servers
test: export PATH := $(PATH):$(abspath build/servers/bin)

# If this fails, the tests that need them say so.
servers: | packages
	-@tools/unpack-servers build/servers

test-cluster: $(BIN)/smaltid $(PYTHON_READY)
	SMALTI_BIN=$(BIN) $(PYTHON) -m tests.cluster.trials $(ARGS)

bench-cluster: $(BIN)/smaltid $(PYTHON_READY)
	SMALTI_BIN=$(BIN) $(PYTHON) -m tests.cluster.costs

test-manifests: $(BIN)/smaltid $(PYTHON_READY) | $(KUBE_TOOLS)
	PATH="$(abspath $(KUBE_TOOLS))/bin:$$PATH" SMALTI_BIN=$(BIN) SMALTI_REQUIRE_KUBERNETES=1 \
	    $(PYTHON) -m pytest tests/cluster/test_manifests.py $(ARGS)

$(KUBE_TOOLS):
	@if command -v micromamba >/dev/null && [ -z "$$SMALTI_NO_INSTALL" ]; then \
	    micromamba create --yes --quiet --prefix $(abspath $@) --override-channels -c conda-forge \
	        kubernetes-server kubernetes-client etcd docker-compose; \
	fi
