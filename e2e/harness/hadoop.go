package harness

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

const YarnAPI = "/ws/v1/cluster"

var WithHadoop = WithFlags("-hadoop")

// HadoopConfig returns a HADOOP_CONF_DIR for the user of the agent's commands.
func (a *Agent) HadoopConfig() string {
	a.T.Helper()
	dir := filepath.Join(OpenDir(a.T, Sandbox(a.T), "hadoop"), "conf")
	a.Muster("hadoop", "config", "-out", dir)
	return dir
}

// SubmitByREST starts an application whose master is a shell command, and returns its ID. more adds to its launch context.
func (a *Agent) SubmitByREST(command, more string) (id string, _ Reply) {
	a.T.Helper()
	return a.SubmitWithAttempts(`"max-app-attempts": "1"`, command, more)
}

// SubmitWithAttempts is SubmitByREST with other settings for attempts.
func (a *Agent) SubmitWithAttempts(attempts, command, more string) (id string, _ Reply) {
	a.T.Helper()
	var issued struct {
		ID string `json:"application-id"`
	}
	Must(a.T, a.Request(http.MethodPost, YarnAPI+"/apps/new-application", "").Decode(&issued))
	return issued.ID, a.Request(http.MethodPost, YarnAPI+"/apps?user.name=ada", fmt.Sprintf(`{
		"application-id": %q, "application-name": "nap", "application-type": "SHELL", %s,
		"resource": {"memory": 100, "vCores": 1}, "am-container-spec": {"commands": {"command": %q}%s}}`, issued.ID, attempts, command, more))
}

// NameOfApplication returns the name by which muster's commands know one of YARN's IDs.
var NameOfApplication = strings.NewReplacer("application", "app", "_", "-").Replace

func (a *Agent) AwaitLogs(id string, parts ...string) {
	a.T.Helper()
	Eventually(a.T, "the output of "+id, func() error { return Contains(a.Try("logs", NameOfApplication(id)).String(), parts...) })
}
