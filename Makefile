BUILD ?= build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
export ASB_TOOLS ?= $(abspath $(BUILD))/checkers/bin

all: configure
	@cmake --build $(BUILD)

deps:
	@scripts/install-packages build

demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo $(BUILD)/agent-sandbox

test:
	@scripts/install-packages build test
	@scripts/install-checkers $(dir $(ASB_TOOLS))
	@$(MAKE) --no-print-directory test-programs
	@scripts/test $(BUILD)

lint:
	@scripts/install-packages build lint
	@scripts/lint $(BUILD)

bench:
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory test-programs
	@[ -d $(BUILD)/srt/node_modules ] || npm install --prefix $(BUILD)/srt --silent \
		--ignore-scripts --no-audit --no-fund @anthropic-ai/sandbox-runtime@0.0.78 || true
	@/usr/bin/python3 -B bench/run.py $(BUILD)

install: all
	@cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf $(BUILD)

configure:
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null

test-programs: configure
	@cmake --build $(BUILD) --target test-programs

.PHONY: all deps demo test lint bench install clean configure test-programs
