package launch

import (
	"fmt"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// countBits is how much of a container's number counts containers. The rest is an epoch.
const countBits = 40

// ApplicationName returns an ID as Hadoop prints it.
func ApplicationName(id *hadooppb.ApplicationId) string { return "application_" + digits(id) }

// ContainerName returns an ID as Hadoop prints it. A master learns its attempt by parsing this.
func ContainerName(id *hadooppb.ContainerId) string {
	prefix := "container"
	if epoch := id.GetId() >> countBits; epoch > 0 {
		prefix += fmt.Sprintf("_e%02d", epoch)
	}
	attempt := id.GetAppAttemptId()
	return fmt.Sprintf("%s_%s_%02d_%06d", prefix, digits(attempt.GetApplicationId()), attempt.GetAttemptId(), id.GetId()&(1<<countBits-1))
}

func digits(id *hadooppb.ApplicationId) string {
	return fmt.Sprintf("%d_%04d", id.GetClusterTimestamp(), id.GetId())
}

// MemoryStep is the MiB of the smallest container. The others are multiples of it.
const MemoryStep = 1024

// Round returns the size that is granted for one that was asked: memory in whole steps as
// far as largest allows, and at least one core. A size beyond largest is refused, never cut.
func Round(asked, largest *hadooppb.Resource) (*hadooppb.Resource, error) {
	memory, cores := asked.GetMemory(), asked.GetVirtualCores()
	for _, other := range asked.GetResourceValueMap() {
		if name := other.GetKey(); name != "memory-mb" && name != "vcores" && other.GetValue() != 0 {
			return nil, fmt.Errorf("asked for the resource %q, but only memory and cores can be granted", name)
		}
	}
	if memory < 0 || cores < 0 {
		return nil, fmt.Errorf("asked for %d MiB and %d cores; neither can be negative", memory, cores)
	}
	memory, cores = max(memory, 1), max(cores, 1)
	if memory > largest.GetMemory() || cores > largest.GetVirtualCores() {
		return nil, fmt.Errorf("asked for %d MiB and %d cores, but the largest container has %d MiB and %d cores; ask for less",
			memory, cores, largest.GetMemory(), largest.GetVirtualCores())
	}
	toNextStep := (MemoryStep - memory%MemoryStep) % MemoryStep
	memory += min(toNextStep, largest.GetMemory()-memory)
	return &hadooppb.Resource{Memory: &memory, VirtualCores: &cores}, nil
}
