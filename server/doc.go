// Package server is the part of an agent that takes part in Raft.
//
// It answers the methods of package rpc from the state machine, and while it is
// the leader it runs the loops that keep members, voters and work in order. A
// follower forwards nothing: it tells the caller where the leader is.
//
// The agent supplies the listener and a Membership, and calls Run once.
package server
