// Package hadooppb holds the messages of Hadoop's IPC and of YARN's protocols, as
// Hadoop 3.4 numbers them, with only the fields that muster reads or writes.
//
// Each has Hadoop's name without the suffix "Proto". The rest of this package is
// generated from rpc/proto/hadoop by `buf generate`.
package hadooppb
