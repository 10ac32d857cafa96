package yarn

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestYARNsRESTRunsListsAndKills(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	file := WriteFile(t, "greeting", "hello from a file\n")
	info, err := os.Stat(file)
	Must(t, err)
	resource := func(url string, modified int64) string {
		return fmt.Sprintf(`, "environment": {"entry": [{"key": "WHERE", "value": "{{PWD}}<CPS>x"}]},
			"local-resources": {"entry": [{"key": "in/it", "value": {"resource": %q, "type": "FILE", "timestamp": %d}}]}`, url, modified)
	}
	const command = "cat in/it 1><LOG_DIR>/stdout; echo $USER in $CONTAINER_ID $WHERE >><LOG_DIR>/stderr; sleep 600"
	id, r := dev.SubmitByREST(command, resource("file://"+file, info.ModTime().UnixMilli()))
	Must(t, Equal(r.Status, http.StatusAccepted))
	dev.AwaitLogs(id, "hello from a file", "ada in container_", ":x")

	for path, parts := range map[string][]string{
		"/apps?applicationTypes=shell&states=accepted": {id, `"user":"ada"`, `"allocatedMB":1024`},
		"/apps?finalStatus=SUCCEEDED":                  {`{"apps":{}}`},
		"/apps?states=asleep":                          {"BadRequestException", "asleep"},
		"/apps/application_1_0001":                     {"NotFoundException"},
		"/apps/" + id + "x":                            {"BadRequestException"},
		"/apps/" + id + "/appattempts":                 {`"nodeId":"` + dev.Address + `:8041"`},
		"/nodes/" + dev.Address + ":8041":              {`"state":"RUNNING"`, `"availMemoryMB":7168`},
		"/nodes?states=LOST":                           {`{"nodes":{}}`},
		"/metrics":                                     {`"appsPending":1`, `"totalVirtualCores":4`},
		"/scheduler":                                   {`"queuePath":"root.default"`, `"numContainers":1`},
		"/info":                                        {`"haState":"ACTIVE"`},
	} {
		if err := Contains(dev.Get(YarnAPI+path).Body, parts...); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	Must(t, Equal(dev.Put(YarnAPI+"/apps/"+id+"/state", `{"state": "RUNNING"}`).Status, http.StatusBadRequest))
	Must(t, Contains(dev.Put(YarnAPI+"/apps/"+id+"/state", `{"state": "KILLED"}`).Body, `{"state":"KILLED"}`))

	_, r = dev.SubmitByREST("true", resource("hdfs://nn/a", 0))
	Must(t, Contains(r.Body, "BadRequestException", `scheme \"hdfs\"`))
	id, _ = dev.SubmitByREST("true", resource("file://"+file, 1))
	dev.AwaitBody(YarnAPI+"/apps/"+id, `"state":"FAILED"`, "has changed since it was submitted")
}

func TestYARNForgivesFailuresOlderThanTheValidityInterval(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	submit := func(interval int) string {
		id, _ := dev.SubmitWithAttempts(fmt.Sprintf(`"max-app-attempts": 2, "attempt-failures-validity-interval": %d`, interval),
			"case $CONTAINER_ID in *_03_*) echo the third; sleep 600;; esac; sleep 0.01; exit 1", "")
		return id
	}
	for _, interval := range []int{-1, 3_600_000} {
		id := submit(interval)
		dev.AwaitBody(YarnAPI+"/apps/"+id, `"state":"FAILED"`, "attempt 2")
	}
	dev.AwaitLogs(submit(1), "the third")
}
