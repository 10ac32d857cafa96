package config

import (
	"fmt"
	"os"
	"runtime"

	"github.com/muster-cluster/muster/structs"
)

func detectCPU() structs.MilliCPU { return structs.MilliCPU(runtime.NumCPU()) * structs.Core }

func detectMemory() (structs.Bytes, error) {
	var kibibytes structs.Bytes
	info, err := os.ReadFile("/proc/meminfo")
	if err == nil {
		_, err = fmt.Sscanf(string(info), "MemTotal: %d kB", &kibibytes)
	}
	if err != nil {
		return 0, fmt.Errorf("find how much memory this machine has: %w; give -memory", err)
	}
	return kibibytes << 10, nil
}
