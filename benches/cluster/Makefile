# Builds the peers into $(BUILD), against Open MPI.
BUILD ?= ../../target/tmp/cluster-peers
STARPU ?= $(firstword $(foreach v,1.4 1.3,$(shell pkg-config --exists starpumpi-$v && echo starpumpi-$v)) starpumpi-1.4)
COMPILE = mpicc.openmpi -O3 -march=native -Wall -Wextra $< -o $@ $(shell pkg-config --cflags --libs $1 openblas lapacke)

all: $(BUILD)/starpu $(BUILD)/scalapack

$(BUILD)/starpu: starpu.c common.h | $(BUILD)
	$(call COMPILE,$(STARPU))

$(BUILD)/scalapack: scalapack.c common.h | $(BUILD)
	$(call COMPILE,scalapack-openmpi)

$(BUILD):
	mkdir -p $@

.PHONY: all
