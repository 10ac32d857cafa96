package yarn

import (
	"net"
	"strconv"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func managerAddr(a *Agent) string {
	return net.JoinHostPort(a.Address, strconv.Itoa(hadoop.ManagerPort))
}
