// Package launcher is the process that confines itself and then becomes a container's
// program.
//
// It runs from this package's init, because initialising the rest of the binary takes
// three times as long as all else that starts a container. Go initialises a package as
// soon as its imports are ready, and otherwise in the order of their paths. So this one
// imports only what is ready before the protobuf packages, which path/filepath is not.
package launcher
