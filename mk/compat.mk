# `make test` and `make interop` check what these record; website/compatibility.md says when to run them.

.PHONY: baselines fixtures

baselines: need-buf
	go test -tags interop -count=1 -run '^TestCompatible' ./compat ./command ./structs/workload ./rpc ./fsm ./agent/node/keeper -record-baselines

fixtures:
	go test -count=1 -run '^TestCompatible' ./fsm ./rpc/keys ./agent/node/keeper ./e2e/cluster -record-fixtures
