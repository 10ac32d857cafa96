// Package fsm turns the Raft log into muster's cluster state.
//
// Servers that apply the same entries must end up equal, so nothing here reads
// a clock, draws a random number or depends on the order of a map: the leader
// puts times and IDs in the entry. Commands arrive already normalized, and only
// what depends on the state is checked here.
//
// A table is declared with newTable and a command with newCommand, each in the
// file of its noun. Records that a State returns are shared with other readers
// and must not be changed.
//
// Secondary indexes, tallies and the folders of keys are derived from the rows,
// so that no command or frequent read walks a table. Snapshots leave them out.
package fsm
