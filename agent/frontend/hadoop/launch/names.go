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
