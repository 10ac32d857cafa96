// Package machine gives tests virtual machines with Debian's kernel, systemd and cgroups v2.
//
// qemu emulates them in software, so they need root but no help from the processor. Their only
// network is a bridge in a namespace of the test's own. disk.sh builds the disk that they start from.
package machine
