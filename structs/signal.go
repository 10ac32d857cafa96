package structs

import (
	"slices"
	"strconv"
	"strings"
)

// signalNames are Linux's, by number, whatever system this runs on.
var signalNames = strings.Fields(`- HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// The real-time signals, as the C library numbers them.
const sigRTMin, sigRTMax = 34, 64

// Signal is the number of a signal on Linux.
type Signal int

// SIGTERM stops a container that names no other signal.
const SIGTERM Signal = 15

// ParseSignal reads a signal as an image's configuration may have it: "SIGINT", "int", "2" or "SIGRTMIN+3".
func ParseSignal(text string) (_ Signal, ok bool) {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	number, least := slices.Index(signalNames, name), 1
	if given, err := strconv.Atoi(text); err == nil {
		number = given
	}
	for prefix, base := range map[string]int{"RTMIN": sigRTMin, "RTMAX": sigRTMax} {
		if offset, found := strings.CutPrefix(name, prefix); found {
			if by, err := strconv.Atoi(offset); err == nil || offset == "" {
				number, least = base+by, sigRTMin
			}
		}
	}
	return Signal(number), number >= least && number <= sigRTMax
}

func (s Signal) String() string {
	if s > 0 && int(s) < len(signalNames) {
		return "SIG" + signalNames[s]
	}
	return "signal " + strconv.Itoa(int(s))
}
