//go:build root

package terraform

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestProvisionerRunsAnImage(t *testing.T) {
	t.Parallel()
	a, registry := StartImageNode(t), StartRegistry(t)
	registry.Push("app:1", ShellImage(t, map[string]string{"version": "from the image\n"}))
	call := startPlugin(t, a.Command())
	provision := func(script string) string {
		config := fmt.Sprintf(`{"image": "%s/app:1", "image_auth_kv": "login", "env": {"WHO": "ann"}, "command": [%q]}`, registry.Listener.Addr(), script)
		return call("Provisioner.ProvisionResource", fmt.Sprintf(`{"config": {"json": %q}}`, inBase64(config)))
	}
	replies := provision("cat /version; echo $FROM_IMAGE for $WHO")
	Must(t, Contains(replies, `"from the image"`, `"yes for ann"`))
	Must(t, Equal(strings.Contains(replies, "ERROR"), false))
	Must(t, Contains(provision("exit 3"), "ERROR", "exit status 3"))
}
