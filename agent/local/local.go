// Package local holds the services and checks that are registered with this agent. It is muster's own.
package local

// State is the agent's own services and checks.
type State struct{}
