# These use the virtual machines of e2e/machine, as do `make test-root` and `make soak`.

.PHONY: machine-disk in-machine power-cuts

in-machines = $(with-peers) go test -tags soak -count=1 -timeout 0 -exec "$(CURDIR)/.ci/isolated" -v ./e2e/machine

# The disk is built from Debian's packages, which the tests have no network to fetch.
machine-disk:
	@[ "$$(id -u)" = 0 ] || { echo "these tests need root"; exit 1; }
	$(with-peers) e2e/machine/disk.sh

# make in-machine PACKAGE=./e2e/cluster/node [RUN=regexp] runs a package's tests under cgroups v2, with the tag root.
in-machine: machine-disk
	$(in-machines) -run '^TestAnotherPackageInAMachine$$' -package '$(PACKAGE)' -tests '$(RUN)'

CUTS ?= 50

power-cuts: machine-disk
	$(in-machines) -run PowerCut -power-cuts $(CUTS)
