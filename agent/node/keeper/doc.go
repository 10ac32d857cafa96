// Package keeper is the process that is the parent of a node's containers, the
// files that it leaves, and the agent's connection to it.
//
// The keeper outlives the agent, so that exit statuses are collected and stop
// orders carried out while the agent is down. It knows nothing of the cluster.
// It exits once it has neither an agent nor a live container. Each build has its
// own keeper, so after an upgrade an older one stays for the containers it has.
//
// It serves each game server's SDKs, since their clients never reconnect, and so is
// the first to know whether one is held. That makes it the one to accept or refuse claims and
// unforced stops.
//
// A container begins as a launcher of package sandbox, which waits until the keeper has recorded it.
//
// The program that calls Attach must pass the arguments that follow Command to
// Main, since a keeper is a further run of the same binary.
package keeper

// Command is the first argument of a keeper process.
const Command = "keeper"

// ephemeralArg follows the directory and the build among Main's arguments if the containers end with the agent.
const ephemeralArg = "ephemeral"
