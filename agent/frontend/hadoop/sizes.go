package hadoop

import (
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
)

// resource counts only whole MiB and cores.
func resource(r structs.Resources) *pb.Resource {
	return &pb.Resource{Memory: new(int64(r.Memory / structs.MiB)), VirtualCores: new(int32(r.CPU / structs.Core))}
}

// round returns the size that is granted for one that was asked.
func round(asked *pb.Resource, sizes structs.Sizes) (structs.Resources, error) {
	granted, err := launch.Round(asked, resource(sizes.Max))
	if err != nil {
		return structs.Resources{}, ipc.InvalidResourceRequest.Errorf("%w", structs.Errorf(structs.Invalid, "%v", err))
	}
	return structs.Resources{
		CPU: structs.MilliCPU(granted.GetVirtualCores()) * structs.Core, Memory: structs.Bytes(granted.GetMemory()) * structs.MiB,
	}, nil
}

func resourceTypes() []*pb.ResourceTypeInfo {
	countable := pb.ResourceTypes_COUNTABLE.Enum()
	return []*pb.ResourceTypeInfo{{Name: new("memory-mb"), Units: new("Mi"), Type: countable}, {Name: new("vcores"), Units: new(""), Type: countable}}
}
