BUILD ?= build
CMAKE_FLAGS ?=

all: configure
	@cmake --build $(BUILD)

configure:
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null

test-programs: configure
	@cmake --build $(BUILD) --target test-programs

.PHONY: all configure test-programs
