// Package rpc carries calls from agents to servers.
//
// The methods files declare each call once. A Client sends it to the server that can
// answer, follows redirections to the leader and retries through an election; a
// Server hands it to the handler that package server bound to it. Both use gRPC
// with MessagePack bodies, on a port that Mux shares with Raft.
package rpc
