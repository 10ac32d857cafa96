package launch

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func containerID(number int64) *pb.ContainerId {
	return &pb.ContainerId{Id: &number, AppAttemptId: &pb.ApplicationAttemptId{
		ApplicationId: &pb.ApplicationId{ClusterTimestamp: new(int64(1700000000000)), Id: new(int32(7))}, AttemptId: new(int32(1)),
	}}
}

func TestNames(t *testing.T) {
	for want, got := range map[string]string{
		"container_1700000000000_0007_01_1234567":    ContainerName(containerID(1234567)),
		"container_e03_1700000000000_0007_01_000002": ContainerName(containerID(3<<40 | 2)),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRound(t *testing.T) {
	size := func(memory int64, cores int32, others ...*pb.ResourceInformation) *pb.Resource {
		return &pb.Resource{Memory: &memory, VirtualCores: &cores, ResourceValueMap: others}
	}
	other := func(name string) *pb.ResourceInformation {
		return &pb.ResourceInformation{Key: &name, Value: new(int64(1))}
	}
	for asked, want := range map[*pb.Resource]string{
		nil:                              "granted 1024 1",
		size(1024, 1, other("vcores")):   "granted 1024 1",
		size(1025, 2):                    "granted 2048 2",
		size(2049, 4):                    "granted 3000 4",
		size(3001, 1):                    "largest container has 3000 MiB",
		size(1, 5):                       "and 4 cores",
		size(-1, 1):                      "negative",
		size(1, 1, other("yarn.io/gpu")): "yarn.io/gpu",
	} {
		granted, err := Round(asked, size(3000, 4))
		if got := fmt.Sprint("granted ", granted.GetMemory(), granted.GetVirtualCores(), err); !strings.Contains(got, want) {
			t.Errorf("asked for %v: got %q, want %q", asked, got, want)
		}
	}
}
