# `make paper` runs every experiment, and `make paper-breast` one. All of them resume.
# QUICK=1 is a smoke run that downloads nothing. WORKERS=N limits the processes.
EXPERIMENTS := linear gaussian treatment whas metabric support gbsg breast brain trees
PAPER := $(BIN)/python -m scripts.reproduction $(if $(filter-out 0,$(QUICK)),--quick) $(if $(WORKERS),--workers $(WORKERS))

.PHONY: paper paper-docs $(EXPERIMENTS:%=paper-%)

paper: install
	$(PAPER)

$(EXPERIMENTS:%=paper-%): paper-%: install
	$(PAPER) $*

paper-docs: install
	$(PAPER) --page docs/reproduction.md
