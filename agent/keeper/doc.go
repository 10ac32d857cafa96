// Package keeper is the process that is the parent of a node's containers, the
// files that it leaves, and the agent's connection to it. It is muster's own.
//
// The keeper outlives the agent, so that exit statuses are collected and stop
// orders carried out while the agent is down. It knows nothing of the cluster.
// It exits once it has neither an agent nor a live container.
//
// The program that calls Attach must pass the arguments that follow Command to
// Main, since the keeper is a second run of the same binary.
package keeper

// Command is the first argument of a keeper process.
const Command = "keeper"

// ephemeralArg follows the directory among Main's arguments if the containers end with the agent.
const ephemeralArg = "ephemeral"
