// Package simulation has only tests. They run a cluster in one goroutine,
// on a clock of their own, through seeded histories of work and faults.
//
// The state machine, planner, scheduler, built-in masters, claims allocator, dispatcher, runner and a
// game's rules are the real ones. The loops that join them, Raft, the network, the keeper's
// handling of processes and the processes themselves are simulated. The promises are judged by
// what the processes went through, and not by what the cluster says of them.
package simulation
