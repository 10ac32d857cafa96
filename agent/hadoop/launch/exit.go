package launch

// ExitStatus is a process's own status, or a negative number that says why it was ended.
// The choice matters: Spark gives up after a few failures that it takes for its own.
type ExitStatus int32

// The statuses that are not a process's own.
const (
	ExitNotYet ExitStatus = -1000
	// ExitAborted is for a container that was released, never started in time, or lost with its node.
	ExitAborted             ExitStatus = -100
	ExitDisksFailed         ExitStatus = -101
	ExitPreempted           ExitStatus = -102
	ExitOverVirtualMemory   ExitStatus = -103
	ExitOverMemory          ExitStatus = -104
	ExitStoppedByMaster     ExitStatus = -105
	ExitKilledByManager     ExitStatus = -106
	ExitApplicationFinished ExitStatus = -107
	ExitKilledByNode        ExitStatus = -108
	ExitTooMuchLog          ExitStatus = -109
)

// ExitBySignal returns the status of a process that a signal ended, as a shell gives it.
func ExitBySignal(signal int) ExitStatus { return ExitStatus(128 + signal) }

// UsesUpAttempt tells whether a master that ended so, without having unregistered,
// counts towards its application's limit of attempts.
func (s ExitStatus) UsesUpAttempt() bool {
	return s != ExitAborted && s != ExitDisksFailed && s != ExitPreempted && s != ExitKilledByManager
}
