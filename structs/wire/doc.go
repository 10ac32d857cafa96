// Package wire holds the messages that go between muster's processes: the requests and replies
// of package rpc, and the inputs of log commands. The records that they carry are in package structs.
//
// A request's Normalize fills in its defaults and checks all that does not depend on the state.
// A command's input is stored in the Raft log, so its codec tags never change.
package wire
