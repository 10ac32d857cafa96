# make chaos RUNS=50 [SEED=n] [AT_ONCE=n] [FAULTS=regexp] makes so many runs, with seeds that count up, and prints their totals.
RUNS ?= 1
AT_ONCE ?= 4

.PHONY: chaos chaos-checkers

chaos: need-ip need-nft need-nsenter
	@[ "$$(id -u)" = 0 ] || { echo "chaos needs root"; exit 1; }
	cd e2e/chaos && MUSTER_CHAOS_RUNS=$(RUNS) MUSTER_TEST_SEED=$(SEED) MUSTER_CHAOS_FAULTS='$(FAULTS)' \
		go test -tags root -count=1 -timeout $$(($(RUNS) * 10))m \
		-exec "$(CURDIR)/.ci/isolated" -v -run '^TestChaos$$' -parallel $(AT_ONCE)

# The planted bugs need the namespaces of the root tests, so they are a target of their own.
chaos-checkers: need-ip need-nft need-nsenter
	@[ "$$(id -u)" = 0 ] || { echo "chaos needs root"; exit 1; }
	cd e2e/chaos && go test -tags root,soak -count=1 -timeout 20m -exec "$(CURDIR)/.ci/isolated" -v -run '^TestChaosCheckersCatchPlantedBugs$$'

soak: chaos-checkers
