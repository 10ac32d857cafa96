package e2e

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
)

const yarnAPI = "/ws/v1/cluster"

var withHadoop = withFlags("-hadoop")

// hadoopConfig returns a HADOOP_CONF_DIR for the user of the agent's commands.
func (a *agent) hadoopConfig() string {
	a.t.Helper()
	dir := filepath.Join(openDir(a.t, sandbox(a.t), "hadoop"), "conf")
	a.muster("hadoop", "config", "-out", dir)
	return dir
}

func (a *agent) managerAddr() string {
	return net.JoinHostPort(a.Address, strconv.Itoa(hadoop.ManagerPort))
}

// submitByREST starts an application whose master is a shell command, and returns its ID. more adds to its launch context.
func (a *agent) submitByREST(command, more string) (id string, _ reply) {
	a.t.Helper()
	return a.submitWithAttempts(`"max-app-attempts": "1"`, command, more)
}

// submitWithAttempts is submitByREST with other settings for attempts.
func (a *agent) submitWithAttempts(attempts, command, more string) (id string, _ reply) {
	a.t.Helper()
	var issued struct {
		ID string `json:"application-id"`
	}
	must(a.t, a.request(http.MethodPost, yarnAPI+"/apps/new-application", "").decode(&issued))
	return issued.ID, a.request(http.MethodPost, yarnAPI+"/apps?user.name=ada", fmt.Sprintf(`{
		"application-id": %q, "application-name": "nap", "application-type": "SHELL", %s,
		"resource": {"memory": 100, "vCores": 1}, "am-container-spec": {"commands": {"command": %q}%s}}`, issued.ID, attempts, command, more))
}

// nameOfApplication returns the name by which muster's commands know one of YARN's IDs.
var nameOfApplication = strings.NewReplacer("application", "app", "_", "-").Replace

func (a *agent) awaitLogs(id string, parts ...string) {
	a.t.Helper()
	eventually(a.t, "the output of "+id, func() error { return contains(a.try("logs", nameOfApplication(id)).String(), parts...) })
}
