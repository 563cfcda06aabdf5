# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

KDIR ?= /lib/modules/$(shell uname -r)/build

driver := drivers/infiniband/hw/mthca
release = $(or $(shell cut -s -d'"' -f2 \
	$(KDIR)/include/generated/utsrelease.h 2>/dev/null),$(shell uname -r))
updates = $(DESTDIR)/lib/modules/$(release)/updates
# dracut collects drivers by their folder, so this has the stock driver's.
installed = $(updates)/$(driver)/ib_mthca.ko
# Up to 2.4 it was in updates itself.  Either may have been compressed since.
copies = $(foreach module,$(installed) $(updates)/ib_mthca.ko, \
	$(module) $(module).gz $(module).xz $(module).zst)
depmod = PATH="$$PATH:/usr/sbin:/sbin" depmod -b $(or $(DESTDIR),/) $(release)
# BTF is optional, and the one thing that needs more than headers and compiler.
no-btf = $(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=)
# The headers of a kernel that clang built ask for options that gcc lacks.
llvm = $(if $(LLVM)$(filter command,$(origin CC)),,$(shell \
	grep -qsx CONFIG_CC_IS_CLANG=y $(KDIR)/include/config/auto.conf && echo LLVM=1))

provider-build := providers/mthca/build
provider-dir := /usr/local/lib/ib-mthca
provider-entry = $(DESTDIR)/etc/libibverbs.d/infinihost.driver

prefix := /usr/local
interpreter := /usr/bin/env python3
status-command = $(DESTDIR)$(prefix)/bin/mthca-status
status-page = $(DESTDIR)$(prefix)/share/man/man8/mthca-status.8

.PHONY: modules provider install install-tools install-status uninstall \
	uninstall-tools deb docs clean lint kunit test test-debug test-kernels \
	soak coverage demo bench help

modules: ## Build ib_mthca.ko for the running kernel, or for KDIR (default)
	@test -f $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install them, or set KDIR." >&2; \
		exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR)/$(driver) $(no-btf) $(llvm) modules

provider: ## Build the libibverbs provider for the installed rdma-core
	@scripts/provider-source
	$(MAKE) -s -C providers/mthca O=$(CURDIR)/$(provider-build) \
		RDMA_CORE=$(CURDIR)/$(provider-build)/.source
	@echo "The provider is built, and serves only rdma-core" \
		"$$(cat $(provider-build)/release)."

install install-tools: | $(filter provider,$(MAKECMDGOALS))
install: modules ## Install the module, and then as install-tools does
	@rm -fv $(copies)
	install -D -m 644 $(driver)/ib_mthca.ko $(installed)
	$(depmod)
	@$(MAKE) --no-print-directory install-tools

install-tools: ## Install mthca-status, and the provider if it has been built
	@set -e; for library in $(provider-build)/libinfinihost-rdmav*.so; do \
		test -f $$library || continue; \
		install -v -D -m 644 -t $(DESTDIR)$(provider-dir) $$library; \
		install -D -m 644 /dev/null $(provider-entry); \
		echo driver $(provider-dir)/libinfinihost >$(provider-entry); \
	done
	@if command -v python3 >/dev/null; then \
		$(MAKE) --no-print-directory install-status; \
	else \
		echo "mthca-status was left out, since it needs python3." >&2; \
	fi

# The __main__.py that zipapp would write drops the exit status.
install-status:
	@set -e; work=$$(mktemp -d); trap 'rm -r $$work' EXIT; mkdir $$work/app; \
	cp -R tools/mthca_status $$work/app; \
	find $$work/app -name __pycache__ -prune -exec rm -r {} +; \
	printf 'from mthca_status.cli import main\nraise SystemExit(main())\n' \
		>$$work/app/__main__.py; \
	python3 -m zipapp -p '$(interpreter)' -o $$work/mthca-status $$work/app; \
	install -v -D -m 755 $$work/mthca-status $(status-command)
	install -D -m 644 Documentation/man/mthca-status.8 $(status-page)

uninstall: uninstall-tools ## Go back to the stock driver and to libmthca
	@rm -fv $(copies)
	@(cd $(dir $(updates)) && rmdir -p updates/$(driver)) 2>/dev/null || true
	$(depmod)

uninstall-tools: ## Remove mthca-status and the provider, but not the module
	rm -f $(provider-entry) $(DESTDIR)$(provider-dir)/libinfinihost-rdmav*.so
	@rmdir $(DESTDIR)$(provider-dir) 2>/dev/null || true
	rm -f $(status-command) $(status-page)

deb: ## Build Debian packages of the module (DKMS) and the provider
	@scripts/deb $(DESTDIR)

docs: ## Build the manual, in Documentation/output
	@scripts/python -m lab.docs

clean: ## Remove what was built in the checkout; the lab's cache stays
	find $(wildcard $(driver) kunit tools) -type f \( -name '*.o' -o -name '*.ko' \
		-o -name '*.mod' -o -name '*.mod.c' -o -name '.*.cmd' \
		-o -name '.*.d' -o -name Module.symvers -o -name modules.order \) \
		-delete
	find . -depth -type d \( -name __pycache__ -o -name .mypy_cache \
		-o -name .pytest_cache \) -exec rm -r {} +
	rm -rf Documentation/output $(provider-build) ib-mthca-*.deb

demo: ## Resize busy completion queues on two emulated cards
	@scripts/python -m demo

lint: ## Run checkpatch, W=1, sparse, shellcheck, flake8 and mypy
	@scripts/lint

kunit: ## Run the KUnit suites on Debian's kernel
	@scripts/python -m lab.kunit

test: ## Run the linters, KUnit and the scenarios on Debian's kernel
	@scripts/python -m lab.suite test $(ARGS)

test-debug: ## Run the tests that need a kernel with KASAN and lockdep
	@scripts/python -m lab.suite test-debug $(ARGS)

test-kernels: ## Run a few tests on Linux 6.1 and on the newest
	@scripts/python -m lab.suite test-kernels $(ARGS)

soak: ## Run the long tests
	@scripts/python -m lab.suite soak $(ARGS)

coverage: ## Show the driver's lines that tests on the debug kernel have run
	@scripts/python -m lab.suite coverage

bench: ## Run the benchmarks
	@scripts/python -m lab.suite bench $(ARGS)

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' \
		$(MAKEFILE_LIST)
	@echo
	@echo "  KDIR=DIR         Kernel headers to build against ($(KDIR))"
	@echo "  RDMA_CORE=DIR    Source of rdma-core for the provider (fetched with apt)"
	@echo "  DESTDIR=DIR      Root to install under; for deb, where the packages go"
	@echo "  ARGS=...         Options for pytest, or the benchmarks to run"
