//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestGrpcurlCallsTheResourceManager(t *testing.T) {
	t.Parallel()
	dev, token, calls := StartDev(t), "", map[string]bool{}
	binary, err := exec.LookPath("grpcurl")
	Must(t, err)
	grpcurl := Invocation{Binary: binary}
	call := func(method, body string, args ...any) string {
		t.Helper()
		calls["muster.v1."+method] = true
		return grpcurl.OK(t, "-plaintext", "-H", "x-muster-user: ann", "-H", "authorization: Bearer "+token,
			"-d", fmt.Sprintf(body, args...), dev.GRPCAddr(), "muster.v1."+method)
	}
	field := func(reply string, path ...string) string {
		t.Helper()
		for _, name := range path {
			var fields map[string]json.RawMessage
			Must(t, json.Unmarshal([]byte(reply), &fields))
			reply = string(fields[name])
		}
		return reply
	}
	id := field(call("ResourceManager.GetNewApplication", "{}"), "applicationId")
	call("ResourceManager.SubmitApplication", `{"application_submission_context": {"application_id": %s, "unmanaged_am": true}}`, id)
	secret := field(call("ResourceManager.GetApplicationReport", `{"application_id": %s}`, id), "applicationReport", "masterToken")
	Must(t, Contains(call("ResourceManager.GetAllApplications", "{}"), "ACCEPTED"))
	Must(t, Contains(call("ResourceManager.GetClusterMetrics", "{}"), `"numNodeManagers": 1`))
	Must(t, Contains(call("ResourceManager.GetClusterNodes", "{}"), dev.Name))
	Must(t, Contains(call("ResourceManager.GetQueueInfo", `{"queueName": "default"}`), "Q_RUNNING"))
	Must(t, Contains(call("ResourceManager.GetQueueUserAclsInfo", "{}"), "QACL_ADMINISTER_QUEUE"))
	delegation := field(call("ResourceManager.GetDelegationToken", `{"renewer": "ann"}`), "applicationToken")
	Must(t, Contains(call("ResourceManager.RenewDelegationToken", `{"delegation_token": %s}`, delegation), "nextExpiryTs"))
	call("ResourceManager.CancelDelegationToken", `{"delegation_token": %s}`, delegation)

	token = strings.Trim(secret, `"`)
	call("ApplicationMaster.RegisterApplicationMaster", "{}")
	Must(t, Contains(call("ApplicationMaster.Allocate", `{"ask": [{"num_containers": 1}], "wait": "60s"}`), "allocatedContainers"))
	call("ContainerManager.StartContainer", `{"container_launch_context": {"container_id": {"id": 1}, "command": ["sleep 600"]}}`)
	Must(t, Contains(call("ContainerManager.GetContainerStatus", `{"container_id": {"id": 1}}`), "C_RUNNING"))
	call("ContainerManager.StopContainer", `{"container_id": {"id": 1}}`)
	call("ApplicationMaster.FinishApplicationMaster", `{"final_application_status": "APP_SUCCEEDED"}`)
	token = ""
	call("ResourceManager.KillApplication", `{"application_id": %s}`, id)

	listed := map[string]bool{}
	for _, service := range []string{"ResourceManager", "ApplicationMaster", "ContainerManager"} {
		for method := range strings.FieldsSeq(grpcurl.OK(t, "-plaintext", dev.GRPCAddr(), "list", "muster.v1."+service)) {
			listed[method] = true
		}
	}
	Must(t, Equal(listed, calls))
}
