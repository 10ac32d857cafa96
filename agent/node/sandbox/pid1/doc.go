// Package pid1 makes the init of an image's container. That starts the program, passes every signal on to it,
// reaps orphans, and exits as the program does, with 128+N after signal N.
//
// It is a few dozen instructions, because it stays for the container's life and cannot
// count on any library in the image. A Go program would take a hundred times the memory.
package pid1

// ReportFD is a pipe that the init must be given. It is closed once the program runs, or else gets one byte: the errno.
const ReportFD = 3
